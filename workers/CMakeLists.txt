include(${PROJECT_SOURCE_DIR}/cmake/OnnxRuntimeHeader.cmake)

if(WHYDIFF_SANITIZE)
  # OpenVINO loads libraries with RTLD_DEEPBIND, which AddressSanitizer refuses. UBSan stays on.
  add_compile_options(-fno-sanitize=address)
  add_link_options(-fno-sanitize=address)
endif()

add_library(whydiff_protocol STATIC protocol/protocol.cpp)
target_include_directories(whydiff_protocol PUBLIC .)

# The part of src that a worker and a relay need. It is compiled again, since they may use no shared C++ library.
set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB borrowed CONFIGURE_DEPENDS ${src}/platform/*.cpp ${src}/platform/${WHYDIFF_SYSTEM}/*.cpp)
list(FILTER borrowed EXCLUDE REGEX "/(encoding|guard|heap|output|watch)\\.cpp$")
foreach(file core/cancel core/deadline core/name_patterns core/text runtime/installation runtime/local_worker
        runtime/locate runtime/providers)
  list(APPEND borrowed ${src}/${file}.cpp)
endforeach()

file(GLOB host_sources CONFIGURE_DEPENDS host/*.cpp)
add_library(whydiff_worker_host STATIC ${host_sources} ${borrowed})
target_include_directories(whydiff_worker_host PUBLIC ${src})
target_compile_definitions(whydiff_worker_host PRIVATE WHYDIFF_WORKER_DIR="${WHYDIFF_WORKER_DIR}"
                                                       WHYDIFF_VERSION="${PROJECT_VERSION}")
target_link_libraries(whydiff_worker_host PUBLIC whydiff_protocol whydiff::system Threads::Threads
                                          PRIVATE whydiff::fmt_headers)

add_custom_target(workers)

# whydiff_worker(NAME) builds the sources of this folder as NAME-worker.
function(whydiff_worker name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  whydiff_program(${name}-worker ${sources})
  target_link_libraries(${name}-worker PRIVATE whydiff_worker_host)
  # A vendor's library may need a newer libstdc++ than the system's, which therefore must not be loaded first.
  if(NOT WHYDIFF_SANITIZE)
    target_link_options(${name}-worker PRIVATE -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL)
  endif()
  set_target_properties(${name}-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${WHYDIFF_WORKER_DIR})
  install(TARGETS ${name}-worker DESTINATION ${WHYDIFF_INSTALL_ROOT}${WHYDIFF_WORKER_DIR})
  add_dependencies(workers ${name}-worker)
endfunction()

whydiff_add_subdirectories()
