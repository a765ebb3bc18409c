whydiff_library(metrics USES core PRIVATE whydiff::highway)
whydiff_vector_sources(extent.cpp kernels.cpp moments.cpp)
