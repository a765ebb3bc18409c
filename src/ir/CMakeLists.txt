whydiff_library(ir USES platform PRIVATE whydiff::onnx whydiff::pugixml)
