whydiff_library(causes USES findings decoders)
