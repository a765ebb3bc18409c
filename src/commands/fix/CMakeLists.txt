whydiff_library(fix USES causes)
