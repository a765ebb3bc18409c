#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

namespace whydiff {

/// By an entry's name, what the user says that it is: a tensor of the other side, or of the model.
using Partners = std::map<std::string, std::string>;

using NamePairs = std::vector<std::pair<std::string, std::string>>;

}  // namespace whydiff
