whydiff_library(replay USES trace PRIVATE whydiff::highway)
whydiff_vector_sources(tally.cpp)
