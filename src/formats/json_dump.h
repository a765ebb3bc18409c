#pragma once

#include <string>
#include <vector>

#include "formats/tree.h"

namespace whydiff::formats {

/// Lists Polygraphy's saved outputs or inputs, a part for each runner and iteration, or trtexec's exported outputs.
/// Gives nothing for other JSON.
std::vector<Part> open_json_dump(const std::string& path);

}  // namespace whydiff::formats
