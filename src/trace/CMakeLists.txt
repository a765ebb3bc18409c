whydiff_library(trace USES inputs runtime)
