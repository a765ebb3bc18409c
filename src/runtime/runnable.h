#pragma once

#include "core/error.h"
#include "ir/graph.h"
#include "runtime/spec.h"

namespace whydiff {

/// Throws if the runtime does not read the model's format.
inline void require_runnable(const Model& model, const Spec& spec) {
  if (spec.runtime == RuntimeKind::llama)
    throw Error("{} runs only GGUF files, in `whydiff generate`. For {}, use ort or openvino.", spec.text, model.path);
  if (model.format != ModelFormat::openvino_ir || spec.runtime != RuntimeKind::onnxruntime) return;
  throw Error(
      "{} is an OpenVINO IR model, which {} cannot run. Use openvino, exact or emulate, or give the ONNX model.",
      model.path, spec.text);
}

/// exact or emulate cannot evaluate a node, which a vendor's runtime may still run.
class BeyondExact : public Error {
 public:
  using Error::Error;
};

}  // namespace whydiff
