whydiff_library(twins USES causes)
