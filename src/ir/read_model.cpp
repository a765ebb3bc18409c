#include "ir/read_model.h"

#include "ir/onnx/reader.h"
#include "ir/openvino/reader.h"

namespace whydiff {

Model read_model(const std::string& path) {
  return lower_case(path).ends_with(".xml") ? read_openvino_ir(path) : read_onnx(path);
}

}  // namespace whydiff
