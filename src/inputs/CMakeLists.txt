whydiff_library(inputs USES align metrics)
