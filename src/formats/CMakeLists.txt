find_library(CSV_LIBRARY csv)
whydiff_require("${CSV_LIBRARY}" libcsv-dev)
pkg_check_modules(stb QUIET IMPORTED_TARGET GLOBAL stb)
whydiff_require("${stb_FOUND}" libstb-dev)

whydiff_library(formats USES ir PRIVATE onnx_schema PkgConfig::libzip PkgConfig::stb nlohmann_json::nlohmann_json
                                    ${CSV_LIBRARY})
