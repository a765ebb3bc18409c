whydiff_find(tomlplusplus libtomlplusplus-dev)

whydiff_library(kernel USES diagnose PRIVATE whydiff_protocol tomlplusplus::tomlplusplus)
