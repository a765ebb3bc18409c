whydiff_worker(onnxruntime)
target_include_directories(onnxruntime-worker SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
