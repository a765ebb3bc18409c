find_path(BOOST_PFR_INCLUDE_DIR boost/pfr/core.hpp)
whydiff_require("${BOOST_PFR_INCLUDE_DIR}" libboost1.81-dev)
find_path(CEREAL_INCLUDE_DIR cereal/cereal.hpp)
whydiff_require("${CEREAL_INCLUDE_DIR}" libcereal-dev)

whydiff_library(compare USES judge onset)
target_include_directories(whydiff_compare SYSTEM PRIVATE ${BOOST_PFR_INCLUDE_DIR} ${CEREAL_INCLUDE_DIR})
# It has code for every kind of fact, which takes no time to run, and much to optimise.
set_source_files_properties(shard_bytes.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
