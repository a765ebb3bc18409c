whydiff_library(run USES judge)
