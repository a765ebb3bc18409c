whydiff_library(replay USES trace PRIVATE whydiff::highway)
