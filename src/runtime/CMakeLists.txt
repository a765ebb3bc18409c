whydiff_library(runtime USES exact graph PRIVATE whydiff_protocol)
target_compile_definitions(whydiff_runtime PRIVATE WHYDIFF_WORKER_DIR="${WHYDIFF_WORKER_DIR}"
                                                   WHYDIFF_VERSION="${PROJECT_VERSION}")
