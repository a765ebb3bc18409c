# ThreadSanitizer cannot share a program with AddressSanitizer, and sees races inside UBSan, so it is alone here.
add_executable(request_pool_test request_pool_test.cpp)
target_include_directories(request_pool_test PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(request_pool_test PRIVATE GTest::gtest_main Threads::Threads)
target_compile_options(request_pool_test PRIVATE -O0 -g1 -fno-sanitize=all -fsanitize=thread)
target_link_options(request_pool_test PRIVATE -fno-sanitize=all -fsanitize=thread)
set_target_properties(request_pool_test PROPERTIES CXX_STANDARD 17 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(cpp_tests request_pool_test)

# GCC 12's ThreadSanitizer cannot start under the wider address randomisation of newer kernels. Containers may forbid
# turning that off.
execute_process(COMMAND setarch -R true RESULT_VARIABLE refused ERROR_QUIET)
if(NOT refused)
  set(launcher setarch -R)
endif()
add_test(NAME request_pool COMMAND ${launcher} $<TARGET_FILE:request_pool_test> --gtest_brief=1)

# test_request_pool.py runs the example. OpenVINO cannot load under AddressSanitizer.
if(NOT WHYDIFF_SANITIZE)
  add_compile_options(-O0)
  add_subdirectory(${PROJECT_SOURCE_DIR}/examples/request_pool example)
endif()
