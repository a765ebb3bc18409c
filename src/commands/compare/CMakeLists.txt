whydiff_library(compare USES judge onset PRIVATE whydiff::boost_pfr whydiff::cereal)
# It has code for every kind of fact, which takes no time to run, and much to optimise.
set_source_files_properties(shard_bytes.cpp PROPERTIES COMPILE_OPTIONS -O0)
