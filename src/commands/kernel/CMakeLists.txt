whydiff_library(kernel USES judge PRIVATE whydiff_protocol whydiff::toml)
