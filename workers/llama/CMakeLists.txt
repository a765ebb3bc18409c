whydiff_worker(llama)
target_sources(llama-worker PRIVATE ${src}/platform/machine/${WHYDIFF_SYSTEM}.cpp)
