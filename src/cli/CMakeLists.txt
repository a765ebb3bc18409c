add_executable(whydiff main.cpp arguments.cpp terminal.cpp)
target_link_libraries(whydiff PRIVATE whydiff_diagnose whydiff_render CLI11::CLI11)
target_compile_definitions(whydiff PRIVATE WHYDIFF_VERSION="${PROJECT_VERSION}")
# Parsing arguments takes no time to run, and much to optimise.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_target_properties(whydiff PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(whydiff onnxruntime-worker openvino-worker)
install(TARGETS whydiff DESTINATION ${WHYDIFF_PROGRAM_DIR})
