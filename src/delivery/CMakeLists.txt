whydiff_library(delivery USES render reproducer)
