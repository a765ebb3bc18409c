#pragma once

#include <onnx/onnx_pb.h>

#include <memory>
#include <optional>
#include <string>

#include "core/tensor.h"

namespace whydiff {

/// Where a TensorProto's bytes live.
struct ProtoContext {
  /// The file that holds the message; external data lies beside it.
  std::string path;
  /// Keeps the message alive, so that its bytes need no copy.
  std::shared_ptr<const void> owner;
};

/// Nothing if whydiff does not hold the type.
std::optional<Tensor> tensor_from(const onnx::TensorProto& proto, const ProtoContext& context);
std::optional<Tensor> tensor_from(const onnx::SparseTensorProto& proto, const ProtoContext& context);

/// The shape of a message whose values are left in their file. Throws unless they take `bytes`.
Shape shape_filled_by(std::size_t bytes, const onnx::TensorProto& proto, DType dtype, const ProtoContext& context);

/// Replaces the message's type, shape and data, and keeps its name.
void store_tensor(const Tensor& tensor, onnx::TensorProto& proto);

}  // namespace whydiff
