whydiff_find(tomlplusplus libtomlplusplus-dev)

whydiff_library(kernel USES judge PRIVATE whydiff_protocol tomlplusplus::tomlplusplus)
