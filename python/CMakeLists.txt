find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
whydiff_require("${Python_FOUND}" python3-dev)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS module.cpp arguments.cpp)
target_link_libraries(_core PRIVATE whydiff_run whydiff_compare whydiff_dump whydiff_render)
target_link_options(_core PRIVATE -Wl,--exclude-libs,ALL)
target_compile_definitions(_core PRIVATE WHYDIFF_VERSION="${PROJECT_VERSION}")
add_dependencies(_core workers)
if(SKBUILD)
  install(TARGETS _core DESTINATION whydiff)
  install(PROGRAMS launcher.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME whydiff)
endif()

# With this folder on PYTHONPATH, the package can be imported from the build tree.
set(package ${CMAKE_CURRENT_BINARY_DIR}/whydiff)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/whydiff CONFIGURE_DEPENDS whydiff/*.py whydiff/*.pyi whydiff/py.typed)
foreach(file ${files})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/whydiff/${file} ${package}/${file} SYMBOLIC)
endforeach()
