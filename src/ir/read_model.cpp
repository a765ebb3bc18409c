#include "ir/read_model.h"

#include "core/error.h"
#include "ir/onnx/reader.h"
#include "ir/openvino/reader.h"

namespace whydiff {

Model read_model(const std::string& path) {
  if (lower_case(path).ends_with(".gguf"))
    throw Error("{} holds weights, and llama.cpp makes their graph. Use `whydiff generate`.", path);
  return lower_case(path).ends_with(".xml") ? read_openvino_ir(path) : read_onnx(path);
}

}  // namespace whydiff
