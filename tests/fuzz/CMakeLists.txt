# Every build compiles the targets and runs them on seeded damage. Only ./run links them with libFuzzer.
option(WHYDIFF_FUZZ "Link the fuzz targets with libFuzzer, which needs clang" OFF)

add_library(fuzz_targets OBJECT targets.cpp)
target_link_libraries(fuzz_targets PUBLIC whydiff_align whydiff_doctor whydiff_kernel)

add_executable(fuzz_test fuzz_test.cpp)
target_link_libraries(fuzz_test PRIVATE fuzz_targets GTest::gtest_main)
target_compile_definitions(fuzz_test PRIVATE WHYDIFF_SEEDS="${CMAKE_CURRENT_SOURCE_DIR}/seeds")
target_compile_options(fuzz_test PRIVATE -O0)
set_target_properties(fuzz_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(cpp_tests fuzz_test)
add_test(NAME fuzz COMMAND fuzz_test --gtest_brief=1)

if(WHYDIFF_FUZZ)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()
