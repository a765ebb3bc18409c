#pragma once

#include <string>
#include <vector>

#include "findings/doctor_results.h"

namespace whydiff {

/// "dnnl_invalid_arguments (2)", or the number alone if the layer has no such code.
std::string code_text(Layer layer, std::int64_t code);

/// Every meaning of the codes that a text names or, if it names none, of the numbers in it.
std::vector<KnownCode> codes_in(const std::string& text);

}  // namespace whydiff
