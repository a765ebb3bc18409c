find_package(Threads REQUIRED)

macro(whydiff_find name package)
  find_package(${name} QUIET)
  whydiff_require("${${name}_FOUND}" ${package})
endmacro()

whydiff_find(PkgConfig pkg-config)
whydiff_find(CLI11 libcli11-dev)
whydiff_find(fmt libfmt-dev)
whydiff_find(nlohmann_json nlohmann-json3-dev)
whydiff_find(Protobuf libprotobuf-dev)
whydiff_find(pugixml libpugixml-dev)

# Debian's CMake files for these three refer to programs and libraries from other packages.
pkg_check_modules(highway QUIET IMPORTED_TARGET libhwy)
whydiff_require("${highway_FOUND}" libhwy-dev)
pkg_check_modules(libzip QUIET IMPORTED_TARGET libzip)
whydiff_require("${libzip_FOUND}" libzip-dev)
find_library(ONNX_PROTO_LIBRARY onnx_proto)
whydiff_require("${ONNX_PROTO_LIBRARY}" libonnx-dev)
find_path(ONNX_INCLUDE_DIR onnx/onnx-ml.pb.h)
whydiff_require("${ONNX_INCLUDE_DIR}" libonnx-dev)

add_library(onnx_schema INTERFACE IMPORTED)
target_include_directories(onnx_schema INTERFACE ${ONNX_INCLUDE_DIR})
target_compile_definitions(onnx_schema INTERFACE ONNX_NAMESPACE=onnx ONNX_ML=1)
target_link_libraries(onnx_schema INTERFACE ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
