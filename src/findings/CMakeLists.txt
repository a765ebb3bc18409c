whydiff_library(findings USES replay)
