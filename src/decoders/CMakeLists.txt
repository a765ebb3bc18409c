whydiff_library(decoders USES findings PRIVATE whydiff::json)
