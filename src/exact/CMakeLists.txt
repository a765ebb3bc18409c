whydiff_library(exact USES ir PRIVATE Eigen3::Eigen)
# After a precompiled header, GCC 12 takes Eigen's prefetch for optimised code and refuses it.
set_source_files_properties(product.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
