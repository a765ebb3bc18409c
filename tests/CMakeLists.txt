# Tests name their helpers freely.
set(CMAKE_UNITY_BUILD OFF)

if(WHYDIFF_PORT_SOURCES)
  # The others need this machine's runtimes, or its sanitizers.
  add_subdirectory(cpp)
else()
  whydiff_add_subdirectories()
endif()
