whydiff_library(runtime USES device PRIVATE whydiff_protocol nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_compile_definitions(whydiff_runtime PRIVATE WHYDIFF_WORKER_DIR="${WHYDIFF_WORKER_DIR}"
                                                   WHYDIFF_VERSION="${PROJECT_VERSION}")
