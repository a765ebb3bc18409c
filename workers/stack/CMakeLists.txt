whydiff_worker(stack)
target_link_libraries(stack-worker PRIVATE whydiff::level_zero whydiff::vulkan)
target_include_directories(stack-worker SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
