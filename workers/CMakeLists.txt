include(${PROJECT_SOURCE_DIR}/cmake/OnnxRuntimeHeader.cmake)

if(WHYDIFF_SANITIZE)
  # OpenVINO loads libraries with RTLD_DEEPBIND, which AddressSanitizer refuses. UBSan stays on.
  add_compile_options(-fno-sanitize=address)
  add_link_options(-fno-sanitize=address)
endif()

add_library(whydiff_protocol STATIC protocol/protocol.cpp)
target_include_directories(whydiff_protocol PUBLIC .)
target_link_libraries(whydiff_protocol PRIVATE nlohmann_json::nlohmann_json)

add_library(whydiff_worker_host STATIC host/host.cpp)
target_link_libraries(whydiff_worker_host PUBLIC whydiff_protocol ${CMAKE_DL_LIBS} Threads::Threads)

foreach(runtime onnxruntime openvino)
  file(GLOB sources CONFIGURE_DEPENDS ${runtime}/*.cpp)
  add_executable(${runtime}-worker ${sources})
  target_link_libraries(${runtime}-worker PRIVATE whydiff_worker_host)
  # A vendor's library may need a newer libstdc++ than the system's, which therefore must not be loaded first.
  if(NOT WHYDIFF_SANITIZE)
    target_link_options(${runtime}-worker PRIVATE -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL)
  endif()
  set_target_properties(${runtime}-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${WHYDIFF_WORKER_DIR})
  install(TARGETS ${runtime}-worker DESTINATION ${WHYDIFF_INSTALL_ROOT}${WHYDIFF_WORKER_DIR})
endforeach()
target_include_directories(onnxruntime-worker SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
