whydiff_library(metrics USES core PRIVATE PkgConfig::highway)
