whydiff_library(align USES formats PRIVATE whydiff::toml)
