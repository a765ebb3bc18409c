whydiff_library(generate USES judge PRIVATE whydiff_protocol whydiff::json)
