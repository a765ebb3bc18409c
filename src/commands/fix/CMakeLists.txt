whydiff_library(fix USES twins)
