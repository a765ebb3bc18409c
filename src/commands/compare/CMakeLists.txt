whydiff_library(compare USES judge onset)
