whydiff_library(dump USES findings)
