find_path(LEVEL_ZERO_INCLUDE_DIR level_zero/ze_api.h)
whydiff_require("${LEVEL_ZERO_INCLUDE_DIR}" libze-dev)
find_path(VULKAN_INCLUDE_DIR vulkan/vulkan_core.h)
whydiff_require("${VULKAN_INCLUDE_DIR}" libvulkan-dev)

whydiff_worker(stack)
target_include_directories(stack-worker SYSTEM PRIVATE ${LEVEL_ZERO_INCLUDE_DIR} ${ONNXRUNTIME_INCLUDE_DIR}
                                                       ${VULKAN_INCLUDE_DIR})
