whydiff_library(machine SOURCES ${WHYDIFF_SYSTEM}.cpp)
