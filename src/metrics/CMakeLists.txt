whydiff_library(metrics USES core PRIVATE whydiff::highway)
