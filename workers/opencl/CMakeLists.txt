find_path(OPENCL_INCLUDE_DIR CL/cl_icd.h)
whydiff_require("${OPENCL_INCLUDE_DIR}" opencl-c-headers)

whydiff_worker(opencl)
target_include_directories(opencl-worker SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
