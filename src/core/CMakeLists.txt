whydiff_library(core)
target_link_libraries(whydiff_core PUBLIC fmt::fmt Threads::Threads)
