whydiff_library(inputs USES align exact metrics)
