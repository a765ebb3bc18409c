whydiff_library(judge USES twins reproducer)
