# Builds the compiled dependencies as static libraries, from the Debian source packages in WHYDIFF_PORT_SOURCES.
enable_language(C)

function(whydiff_source_of package variable)
  file(GLOB found LIST_DIRECTORIES true ${WHYDIFF_PORT_SOURCES}/${package}-*)
  if(NOT found)
    message(FATAL_ERROR "${WHYDIFF_PORT_SOURCES} lacks the source of ${package}. `./dev wheel` fetches it.")
  endif()
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# whydiff_port_library(NAME INCLUDE_FOLDER SOURCE...)
function(whydiff_port_library name headers)
  add_library(port_${name} STATIC EXCLUDE_FROM_ALL ${ARGN})
  target_include_directories(port_${name} SYSTEM PUBLIC ${headers})
  target_compile_options(port_${name} PRIVATE -w)
  whydiff_dependency(${name} port_${name})
endfunction()

# For a library whose header holds its code, behind a macro.
function(whydiff_port_implementation name headers lines)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "${lines}")
  whydiff_port_library(${name} ${headers} ${PROJECT_BINARY_DIR}/${name}.cpp)
endfunction()

whydiff_source_of(fmtlib fmt)
whydiff_port_library(fmt ${fmt}/include ${fmt}/src/format.cc)
whydiff_source_of(highway hwy)
whydiff_port_library(highway ${hwy} ${hwy}/hwy/aligned_allocator.cc ${hwy}/hwy/per_target.cc ${hwy}/hwy/targets.cc)
target_compile_definitions(port_highway PUBLIC HWY_STATIC_DEFINE)
whydiff_source_of(libcsv csv)
whydiff_port_library(csv ${csv} ${csv}/libcsv.c)
whydiff_source_of(pugixml pugixml)
whydiff_port_library(pugixml ${pugixml}/src ${pugixml}/src/pugixml.cpp)

whydiff_headers(stb_headers libstb-dev stb/stb_image.h)
whydiff_port_implementation(stb ${PROJECT_BINARY_DIR}/include/packages/stb "#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_IMPLEMENTATION\n#include <stb_image.h>\n#include <stb_image_resize.h>\n")
whydiff_headers(toml_headers libtomlplusplus-dev toml++/toml.h)
whydiff_port_implementation(toml ${PROJECT_BINARY_DIR}/include/packages
                            "#define TOML_IMPLEMENTATION\n#include <toml++/toml.h>\n")
target_compile_definitions(port_toml PUBLIC TOML_HEADER_ONLY=0)

# Protocol Buffers' own list says which files make its lite runtime.
whydiff_source_of(protobuf protobuf)
file(STRINGS ${protobuf}/cmake/libprotobuf-lite.cmake lite REGEX "\\.cc$")
list(TRANSFORM lite REPLACE "^.*}" ${protobuf})
find_program(PROTOC protoc)
whydiff_require("${PROTOC}" protobuf-compiler)
find_path(ONNX_SCHEMA_DIR onnx/onnx.proto HINTS /usr/include)
whydiff_require("${ONNX_SCHEMA_DIR}" libonnx-dev)
set(schema ${PROJECT_BINARY_DIR}/include/onnx)
configure_file(${ONNX_SCHEMA_DIR}/onnx/onnx_pb.h ${schema}/onnx/onnx_pb.h COPYONLY)
configure_file(${ONNX_SCHEMA_DIR}/onnx/onnx.proto ${schema}/onnx/onnx-ml.proto COPYONLY)
if(${schema}/onnx/onnx-ml.proto IS_NEWER_THAN ${schema}/onnx/onnx-ml.pb.cc)
  execute_process(COMMAND ${PROTOC} --cpp_out=lite:. onnx/onnx-ml.proto WORKING_DIRECTORY ${schema}
                  COMMAND_ERROR_IS_FATAL ANY)
endif()
whydiff_port_library(onnx "${protobuf}/src;${schema}" ${lite} ${schema}/onnx/onnx-ml.pb.cc)

# libzip is given this zlib, and none of its optional codecs or ciphers.
whydiff_source_of(zlib zlib)
file(GLOB zlib_sources ${zlib}/*.c)
list(FILTER zlib_sources EXCLUDE REGEX "/gz[a-z]+\\.c$")
whydiff_port_library(zlib ${zlib} ${zlib_sources})
add_library(ZLIB::ZLIB INTERFACE IMPORTED GLOBAL)
target_link_libraries(ZLIB::ZLIB INTERFACE port_zlib)
set(ZLIB_INCLUDE_DIR ${zlib})
set(ZLIB_LIBRARY port_zlib)
set(CMAKE_POLICY_DEFAULT_CMP0063 NEW)
set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
foreach(part BUILD_SHARED_LIBS BUILD_TOOLS BUILD_REGRESS BUILD_EXAMPLES BUILD_DOC LIBZIP_DO_INSTALL ENABLE_BZIP2
        ENABLE_LZMA ENABLE_COMMONCRYPTO ENABLE_GNUTLS ENABLE_MBEDTLS ENABLE_OPENSSL ENABLE_WINDOWS_CRYPTO INSTALL_GTEST)
  set(${part} OFF)
endforeach()
whydiff_source_of(libzip libzip)
add_subdirectory(${libzip} libzip EXCLUDE_FROM_ALL)
# GCC 14 refuses its casts between Windows' functions.
target_compile_options(zip PRIVATE -w -fpermissive)
target_compile_definitions(zip PRIVATE _FILE_OFFSET_BITS=64)
whydiff_dependency(zip zip)

if(WHYDIFF_TESTS)
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
  whydiff_source_of(rapidcheck rapidcheck)
  file(GLOB_RECURSE rapidcheck_sources ${rapidcheck}/src/*.cpp)
  whydiff_port_library(rapidcheck "${rapidcheck}/include;${rapidcheck}/extras/gtest/include" ${rapidcheck_sources})
  add_library(rapidcheck ALIAS port_rapidcheck)
  # They are slow to optimise and quick to run.
  foreach(library port_rapidcheck gtest gmock)
    target_compile_options(${library} PRIVATE -O0)
  endforeach()
endif()
