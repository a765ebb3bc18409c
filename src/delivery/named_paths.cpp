#include "delivery/named_paths.h"

#include "runtime/spec_syntax.h"

namespace whydiff {

Names paths_in_specs(const Names& specs) {
  Names paths;
  for (const std::string& spec : specs) {
    const SpecParts parts(spec);
    if (parts.runtime == "python") paths.push_back(parts.device);
    for (const auto& [key, value] : parts.settings) paths.push_back(value);
  }
  return paths;
}

Names paths_in_inputs(const Names& inputs) {
  Names paths;
  for (const std::string& given : inputs) paths.insert(paths.end(), {given, given.substr(given.find('=') + 1)});
  return paths;
}

Names paths_in_dumps(const Names& dumps) {
  Names paths;
  for (const std::string& given : dumps) paths.insert(paths.end(), {given, given.substr(0, given.rfind('#'))});
  return paths;
}

Names followed_by(Names names, const Names& more) {
  names.insert(names.end(), more.begin(), more.end());
  return names;
}

}  // namespace whydiff
