whydiff_library(kernel USES diagnose)
