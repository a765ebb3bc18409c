whydiff_library(doctor USES runtime PRIVATE whydiff_protocol nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
