# whydiff_library(NAME [USES folder...] [PRIVATE library...]) builds every source below this folder as whydiff_NAME.
# Each library shows its headers through an include root of its own, so including a folder that is not in USES
# (directly or through another) fails to compile.
function(whydiff_library name)
  cmake_parse_arguments(arg "" "" "USES;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(whydiff_${name} STATIC ${sources})
  set(root ${PROJECT_BINARY_DIR}/include/${name}/src)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)
  target_include_directories(whydiff_${name} PUBLIC ${root})
  list(TRANSFORM arg_USES PREPEND whydiff_)
  target_link_libraries(whydiff_${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
  if(WHYDIFF_SANITIZE)
    # Without optimisation, most of a file's time goes to reading these.
    target_precompile_headers(whydiff_${name} PRIVATE <algorithm> <cmath> <filesystem> <functional> <map> <memory>
                              <optional> <set> <span> <string> <unordered_map> <variant> <vector> <fmt/core.h>)
  endif()
endfunction()

# Adds each folder below this one that has a CMakeLists.txt.
function(whydiff_add_subdirectories)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list ${lists})
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# The build tree has the layout of an installation, so the program finds its workers the same way in both.
set(WHYDIFF_WORKER_DIR libexec/whydiff)
if(SKBUILD)
  # A wheel's data goes to the environment's prefix. The program stays in the package, beside any bundled libraries.
  set(WHYDIFF_INSTALL_ROOT ${SKBUILD_DATA_DIR}/)
  set(WHYDIFF_PROGRAM_DIR whydiff/bin)
else()
  set(WHYDIFF_PROGRAM_DIR bin)
endif()
