add_custom_target(cpp_tests)
add_dependencies(cpp_tests workers)

# One test program for each folder of src.
file(GLOB folders RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *)
foreach(folder ${folders})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT TARGET whydiff_${folder} OR NOT sources)
    continue()
  endif()
  if(WHYDIFF_PORT_SOURCES AND folder MATCHES "^(doctor|kernel)$")
    # They need this machine's OpenCL drivers.
    continue()
  endif()
  if(WHYDIFF_PORT_SOURCES AND NOT WIN32 AND folder STREQUAL api)
    # A wheel has no C++ library, whose exceptions could not pass between two static copies of libgcc.
    continue()
  endif()
  whydiff_program(${folder}_test ${sources})
  target_link_libraries(${folder}_test PRIVATE whydiff_${folder} GTest::gmock GTest::gtest_main rapidcheck)
  target_compile_definitions(${folder}_test PRIVATE WHYDIFF_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Test code is slow to optimise and quick to run.
  target_compile_options(${folder}_test PRIVATE -O0)
  # One folder below the build tree, as bin is, so that they find the workers.
  set_target_properties(${folder}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(cpp_tests ${folder}_test)
  add_test(NAME ${folder} COMMAND ${folder}_test --gtest_brief=1)
  set_tests_properties(${folder} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
endforeach()

target_link_libraries(exact_test PRIVATE whydiff::highway)
target_link_libraries(metrics_test PRIVATE whydiff::highway)
target_link_libraries(runtime_test PRIVATE whydiff_protocol)
