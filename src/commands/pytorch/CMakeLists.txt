whydiff_library(pytorch USES judge)
