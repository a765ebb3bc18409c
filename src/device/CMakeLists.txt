whydiff_library(device USES exact metrics)
