whydiff_library(device USES exact metrics)
# Without traps, the compiler may turn the rounding loop's choices into vector selects.
set_source_files_properties(rounding.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
