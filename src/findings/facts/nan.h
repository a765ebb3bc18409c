#pragma once

#include <cstdint>
#include <string>
#include <variant>

namespace whydiff {

namespace nan_facts {

/// Both sides have NaN in an output, and the finding's node makes it by the specification.
struct ModelMakesNan {
  std::string output;
  std::int64_t count = 0;
};

}  // namespace nan_facts

using NanFact = std::variant<nan_facts::ModelMakesNan>;

}  // namespace whydiff
