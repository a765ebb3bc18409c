whydiff_library(reproducer USES causes)
