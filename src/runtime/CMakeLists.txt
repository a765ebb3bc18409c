whydiff_library(runtime USES exact graph PRIVATE whydiff_protocol ${CMAKE_DL_LIBS})
target_compile_definitions(whydiff_runtime PRIVATE WHYDIFF_WORKER_DIR="${WHYDIFF_WORKER_DIR}"
                                                   WHYDIFF_VERSION="${PROJECT_VERSION}")
