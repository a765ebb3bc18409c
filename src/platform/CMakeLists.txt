find_path(RAPIDJSON_INCLUDE_DIR rapidjson/encodedstream.h)
whydiff_require("${RAPIDJSON_INCLUDE_DIR}" rapidjson-dev)

whydiff_library(platform USES core)
target_include_directories(whydiff_platform SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
