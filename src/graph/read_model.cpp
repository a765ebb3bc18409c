#include "graph/read_model.h"

#include "graph/onnx_reader.h"
#include "graph/openvino_ir.h"

namespace whydiff {

Model read_model(const std::string& path) {
  return lower_case(path).ends_with(".xml") ? read_openvino_ir(path) : read_onnx(path);
}

}  // namespace whydiff
