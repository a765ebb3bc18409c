whydiff_library(replay USES trace PRIVATE PkgConfig::highway)
