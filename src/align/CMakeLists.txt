whydiff_library(align USES graph)
