whydiff_worker(llama)
target_link_libraries(llama-worker PRIVATE whydiff_machine)
