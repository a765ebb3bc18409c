# libwhydiff.so, and the package that `find_package(whydiff)` finds. It holds the inner libraries and shows none of them.
add_library(whydiff_api SHARED compare.cpp dump_writer.cpp)
target_link_libraries(whydiff_api PRIVATE whydiff_compare whydiff_render)
# The public header reuses inner names, which each file must see before it.
set_target_properties(whydiff_api PROPERTIES UNITY_BUILD OFF)
whydiff_hide_libraries(whydiff_api)
target_link_options(whydiff_api PRIVATE -Wl,--no-undefined)
target_include_directories(whydiff_api PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:include>)
target_compile_features(whydiff_api INTERFACE cxx_std_17)
# Programs keep compiling with each release, and are linked again for a new minor version.
set_target_properties(whydiff_api PROPERTIES OUTPUT_NAME whydiff EXPORT_NAME whydiff VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                      DEFINE_SYMBOL WHYDIFF_BUILDING_API
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(whydiff_api workers)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(whydiffConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS whydiff_api EXPORT whydiff LIBRARY DESTINATION lib ARCHIVE DESTINATION lib RUNTIME DESTINATION bin)
install(EXPORT whydiff NAMESPACE whydiff:: FILE whydiffConfig.cmake DESTINATION lib/cmake/whydiff)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/whydiffConfigVersion.cmake DESTINATION lib/cmake/whydiff)
install(FILES ${PROJECT_SOURCE_DIR}/include/whydiff/whydiff.hpp DESTINATION include/whydiff)
