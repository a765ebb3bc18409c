add_library(whydiff_python MODULE library.cpp arguments.cpp commands.cpp outputs.cpp pytorch_session.cpp)
target_link_libraries(whydiff_python PRIVATE whydiff_run whydiff_generate whydiff_compare whydiff_dump whydiff_fix
                                             whydiff_soak whydiff_doctor whydiff_kernel whydiff_pytorch whydiff_delivery
                                             whydiff::json)
target_compile_definitions(whydiff_python PRIVATE WHYDIFF_VERSION="${PROJECT_VERSION}")
whydiff_hide_libraries(whydiff_python)
add_dependencies(whydiff_python workers)
if(SKBUILD)
  install(TARGETS whydiff_python DESTINATION whydiff)
endif()

# With this folder on PYTHONPATH, the package can be imported from the build tree.
set(package ${CMAKE_CURRENT_BINARY_DIR}/whydiff)
set_target_properties(whydiff_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package}/torch)
file(GLOB_RECURSE files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/whydiff CONFIGURE_DEPENDS whydiff/*.py whydiff/py.typed)
foreach(file ${files})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/whydiff/${file} ${package}/${file} SYMBOLIC)
endforeach()
