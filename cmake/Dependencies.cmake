# Each dependency becomes a target whydiff::NAME. They are the system's packages, except in a port, whose compiled
# libraries come from PortLibraries.cmake.
find_package(Threads REQUIRED)

function(whydiff_dependency name)
  add_library(whydiff::${name} INTERFACE IMPORTED GLOBAL)
  target_link_libraries(whydiff::${name} INTERFACE ${ARGN})
endfunction()

# whydiff_headers(NAME PACKAGE HEADER [MORE_FOLDER...]) is for a library that has only headers.
function(whydiff_headers name package header)
  find_path(${name}_INCLUDE_DIR ${header} HINTS /usr/include)
  whydiff_require("${${name}_INCLUDE_DIR}" ${package})
  set(folder ${${name}_INCLUDE_DIR})
  if(WHYDIFF_PORT_SOURCES)
    # The rest of that folder is this machine's C library, which a port must not see.
    set(folder ${PROJECT_BINARY_DIR}/include/packages)
    file(MAKE_DIRECTORY ${folder})
    string(REGEX MATCH "^[^/]+" top ${header})
    foreach(entry ${top} ${ARGN})
      file(CREATE_LINK ${${name}_INCLUDE_DIR}/${entry} ${folder}/${entry} SYMBOLIC)
    endforeach()
  endif()
  whydiff_dependency(${name})
  target_include_directories(whydiff::${name} INTERFACE ${folder})
endfunction()

whydiff_headers(boost_pfr libboost1.81-dev boost/pfr/core.hpp)
whydiff_headers(cereal libcereal-dev cereal/cereal.hpp)
whydiff_headers(cli11 libcli11-dev CLI/App.hpp)
whydiff_headers(fmt_headers libfmt-dev fmt/core.h)
whydiff_headers(json nlohmann-json3-dev nlohmann/json.hpp)
whydiff_headers(level_zero libze-dev level_zero/ze_api.h)
whydiff_headers(opencl opencl-c-headers CL/cl_icd.h)
whydiff_headers(rapidjson rapidjson-dev rapidjson/encodedstream.h)
whydiff_headers(vulkan libvulkan-dev vulkan/vulkan_core.h vk_video)
target_compile_definitions(whydiff::fmt_headers INTERFACE FMT_HEADER_ONLY)

if(WIN32)
  whydiff_dependency(system ntdll psapi setupapi shell32)
else()
  whydiff_dependency(system ${CMAKE_DL_LIBS})
endif()

if(WHYDIFF_PORT_SOURCES)
  include(${CMAKE_CURRENT_LIST_DIR}/PortLibraries.cmake)
else()
  include(${CMAKE_CURRENT_LIST_DIR}/SystemLibraries.cmake)
endif()
target_compile_definitions(whydiff::onnx INTERFACE ONNX_NAMESPACE=onnx ONNX_ML=1)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # Every such processor has NEON, but Highway's test for it also asks for AES, which a Raspberry Pi 4 lacks.
  target_compile_definitions(whydiff::highway INTERFACE HWY_COMPILE_ONLY_STATIC)
endif()
