whydiff_library(doctor USES findings PRIVATE whydiff_protocol whydiff::json)
