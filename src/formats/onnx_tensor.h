#pragma once

#include <optional>
#include <string>

#include "core/source.h"

namespace whydiff::formats {

/// An entry for a file that holds a TensorProto, under the name inside it, or else under `stem`.
TensorEntry onnx_tensor_entry(const std::string& stem, const std::string& path);

/// Which of a model's inputs or outputs an entry of ONNX's test data is: its file is input_N.pb or output_N.pb.
struct TestDataPlace {
  Role role = Role::input;
  std::size_t position = 0;
};

std::optional<TestDataPlace> test_data_place(const TensorEntry& entry);

}  // namespace whydiff::formats
