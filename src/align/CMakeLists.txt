pkg_check_modules(toml_for_maps QUIET IMPORTED_TARGET GLOBAL tomlplusplus)
whydiff_require("${toml_for_maps_FOUND}" libtomlplusplus-dev)

whydiff_library(align USES formats PRIVATE PkgConfig::toml_for_maps)
