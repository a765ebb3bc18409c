whydiff_library(ir USES platform PRIVATE onnx_schema pugixml::pugixml)
