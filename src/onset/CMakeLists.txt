whydiff_library(onset USES causes)
