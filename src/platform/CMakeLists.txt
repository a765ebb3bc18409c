whydiff_library(platform USES core)
