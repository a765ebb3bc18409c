# With whydiff and OpenVINO installed, or OpenVINO's wheel in the active Python environment:
#   cmake -S examples/request_pool -B build/pool && cmake --build build/pool
cmake_minimum_required(VERSION 3.22)
project(openvino_pool LANGUAGES CXX)

execute_process(COMMAND python3 -c "import sysconfig; print(sysconfig.get_path('purelib'), end='')"
                OUTPUT_VARIABLE site_packages)
find_package(OpenVINO REQUIRED COMPONENTS Runtime HINTS ${site_packages}/openvino/cmake)
find_package(Threads REQUIRED)
find_path(WHYDIFF_INCLUDE_DIR whydiff/request_pool.hpp HINTS ${CMAKE_CURRENT_SOURCE_DIR}/../../include REQUIRED)

add_executable(openvino_pool openvino_pool.cpp)
target_compile_features(openvino_pool PRIVATE cxx_std_17)
target_include_directories(openvino_pool PRIVATE ${WHYDIFF_INCLUDE_DIR})
target_link_libraries(openvino_pool PRIVATE openvino::runtime Threads::Threads)
