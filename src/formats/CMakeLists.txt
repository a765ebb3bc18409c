find_library(CSV_LIBRARY csv)
whydiff_require("${CSV_LIBRARY}" libcsv-dev)

whydiff_library(formats USES core PRIVATE PkgConfig::libzip nlohmann_json::nlohmann_json ${CSV_LIBRARY})
