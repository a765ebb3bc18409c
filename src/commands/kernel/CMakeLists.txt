whydiff_find(tomlplusplus libtomlplusplus-dev)

whydiff_library(kernel USES compare PRIVATE whydiff_protocol tomlplusplus::tomlplusplus)
