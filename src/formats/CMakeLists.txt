whydiff_library(formats USES core PRIVATE PkgConfig::libzip nlohmann_json::nlohmann_json)
