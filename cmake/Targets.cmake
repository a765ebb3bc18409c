# whydiff_library(NAME [USES folder...] [PRIVATE library...] [SOURCES file...]) builds whydiff_NAME, by default from
# every source below this folder.
# Each library shows its headers through an include root of its own, so including a folder that is not in USES
# (directly or through another) fails to compile.
function(whydiff_library name)
  cmake_parse_arguments(arg "" "" "USES;PRIVATE;SOURCES" ${ARGN})
  if(NOT arg_SOURCES)
    file(GLOB_RECURSE arg_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  add_library(whydiff_${name} STATIC ${arg_SOURCES})
  set(root ${PROJECT_BINARY_DIR}/include/${name}/src)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)
  target_include_directories(whydiff_${name} PUBLIC ${root})
  list(TRANSFORM arg_USES PREPEND whydiff_)
  target_link_libraries(whydiff_${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
endfunction()

# whydiff_vector_sources(FILE...) names the files that Highway includes again for each instruction set.
function(whydiff_vector_sources)
  set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

function(whydiff_program name)
  add_executable(${name} ${ARGN})
  if(WIN32)
    target_sources(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src/platform/windows/program.rc)
  endif()
endfunction()

# Keeps the symbols of what is linked in from meeting those of the program that loads it, or of what it loads.
function(whydiff_hide_libraries name)
  target_link_options(${name} PRIVATE -Wl,--exclude-libs,ALL)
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
  # A wheel's data goes to the environment's prefix.
  set(WHYDIFF_INSTALL_ROOT ${SKBUILD_DATA_DIR}/)
  set(WHYDIFF_PROGRAM_DIR ${SKBUILD_SCRIPTS_DIR})
else()
  set(WHYDIFF_PROGRAM_DIR bin)
endif()
