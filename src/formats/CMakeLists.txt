whydiff_library(formats USES ir PRIVATE whydiff::onnx whydiff::zip whydiff::stb whydiff::json
                                    whydiff::csv)
