whydiff_worker(opencl)
target_link_libraries(opencl-worker PRIVATE whydiff::opencl)
