whydiff_library(graph USES core PRIVATE onnx_schema pugixml::pugixml)
