whydiff_library(diagnose USES runtime align formats metrics)
