whydiff_library(runtime USES device PRIVATE whydiff_protocol whydiff::json)
target_compile_definitions(whydiff_runtime PRIVATE WHYDIFF_WORKER_DIR="${WHYDIFF_WORKER_DIR}"
                                                   WHYDIFF_VERSION="${PROJECT_VERSION}")
