whydiff_library(render USES core PRIVATE nlohmann_json::nlohmann_json)
