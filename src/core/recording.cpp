#include "core/recording.h"

namespace whydiff {

Tensor load(const Recording& recording, const std::string& name) { return recording.at(name).open()->load(); }

TensorEntry entry_of(const std::string& name, const Tensor& tensor) {
  return {name, name, [tensor] { return reader_of(tensor); }};
}

}  // namespace whydiff
