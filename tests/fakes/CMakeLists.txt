add_library(faulty_onnxruntime MODULE faulty_onnxruntime.cpp)
target_include_directories(faulty_onnxruntime SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(faulty_onnxruntime PRIVATE ${CMAKE_DL_LIBS})
