#pragma once

#include <string>
#include <vector>

#include "findings/doctor_results.h"

namespace whydiff {

constexpr const char* kLevelZero = "Level Zero";
constexpr const char* kOneDnn = "oneDNN";

/// "dnnl_invalid_arguments (2)", or the number alone if the API has no such code.
std::string code_text(const std::string& api, std::int64_t code);

/// Every meaning of the codes that a text names or, if it names none, of the numbers in it.
std::vector<CodeExplanation> explanations_of(const std::string& text);

}  // namespace whydiff
