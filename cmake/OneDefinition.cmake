# Two classes of one name in different headers link without a word, and then share each other's members.
# In one file that includes every header, the compiler sees both and refuses. It takes seconds, where -flto -Wodr would
# take minutes. clang-tidy's misc-use-internal-linkage keeps the types of .cpp files out of the shared namespaces.
function(whydiff_check_one_definition)
  set(includes "")
  foreach(folder ${ARGN})
    file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src src/${folder}/*.h)
    list(FILTER headers EXCLUDE REGEX "^platform/windows/")
    list(TRANSFORM headers REPLACE ".+" "#include \"\\0\"\n")
    string(APPEND includes ${headers})
  endforeach()
  file(CONFIGURE OUTPUT every_header.cpp CONTENT "${includes}")
  add_library(one_definition OBJECT ${PROJECT_BINARY_DIR}/every_header.cpp)
  target_include_directories(one_definition PRIVATE src)
  target_compile_options(one_definition PRIVATE -O0)
  target_link_libraries(one_definition PRIVATE whydiff_core whydiff_protocol whydiff::onnx whydiff::json)
endfunction()
