whydiff_library(doctor USES findings PRIVATE whydiff_protocol nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
