whydiff_library(exact USES ir PRIVATE whydiff::highway)
# GCC vectorises loops of unknown length only at this level, and their choices only without traps.
target_compile_options(whydiff_exact PRIVATE $<$<CONFIG:Release>:-O3> -fno-trapping-math)
whydiff_vector_sources(curves.cpp tiles.cpp)
