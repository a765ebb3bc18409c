#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/error.h"
#include "core/fact.h"
#include "inputs/inputs.h"

namespace whydiff {

/// The samples that one `--input` gives, as their files hold them. An image's entry has no `open` yet.
/// The notes name the files that were left out.
std::vector<Sample> read_argument(const Model& model, const std::string& argument, Facts& notes);

/// A sample for each of the sources, whose arrays are named as in a file of inputs.
std::vector<Sample> read_arrays(const Model& model, const std::vector<TensorSource>& sources);

/// Splits NAME=VALUE. Either part may hold `=`, so the model's names decide where.
std::optional<std::pair<const ValueInfo*, std::string>> split_at_input(const Model& model, const std::string& argument);

Error unknown_input(const Model& model, std::string_view source, const std::string& name);

}  // namespace whydiff
