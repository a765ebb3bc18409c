whydiff_library(replay USES trace)
