file(GLOB sources CONFIGURE_DEPENDS *.cpp)
whydiff_program(whydiff ${sources})
target_link_libraries(whydiff PRIVATE whydiff_run whydiff_compare whydiff_dump whydiff_fix whydiff_soak whydiff_doctor
                                      whydiff_generate whydiff_kernel whydiff_delivery whydiff::cli11)
target_compile_definitions(whydiff PRIVATE WHYDIFF_VERSION="${PROJECT_VERSION}")
# Parsing arguments takes no time to run, and much to optimise.
target_compile_options(whydiff PRIVATE -O0)
set_target_properties(whydiff PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(whydiff workers)
install(TARGETS whydiff DESTINATION ${WHYDIFF_PROGRAM_DIR})
