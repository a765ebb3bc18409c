whydiff_library(exact USES ir PRIVATE whydiff::highway)
# GCC vectorises loops of unknown length only at this level, and their choices only without traps.
target_compile_options(whydiff_exact PRIVATE $<$<CONFIG:Release>:-O3> -fno-trapping-math)
# After a precompiled header, GCC 12 takes unoptimised intrinsics for optimised ones and refuses them.
set_source_files_properties(curves.cpp tiles.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
