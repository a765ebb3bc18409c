whydiff_library(core USES machine)
target_link_libraries(whydiff_core PUBLIC whydiff::fmt Threads::Threads)
# GCC vectorises loops of unknown length only at this level, and their choices only without traps.
set_source_files_properties(convert.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
