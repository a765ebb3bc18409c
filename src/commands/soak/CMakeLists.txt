whydiff_library(soak USES judge PRIVATE whydiff_protocol whydiff::onnx)
install(FILES ${PROJECT_SOURCE_DIR}/include/whydiff/request_pool.hpp DESTINATION ${WHYDIFF_INSTALL_ROOT}include/whydiff)
