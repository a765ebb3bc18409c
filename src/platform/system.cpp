#include "platform/system.h"

#include <fmt/core.h>

namespace whydiff {

std::string_view file_name_of(std::string_view path) { return path.substr(path.find_last_of(kSeparators) + 1); }

std::string environment_variable(const std::string& name) { return find_variable(name).value_or(""); }

Names list_in_variable(const std::string& name) {
  Names entries = split(environment_variable(name), kListSeparator);
  std::erase(entries, "");
  return entries;
}

std::string find_program(const std::string& name) {
  const std::string_view suffix = lower_case(name).ends_with(kProgramSuffix) ? "" : kProgramSuffix;
  for (const std::string& folder : list_in_variable("PATH")) {
    std::string path = fmt::format("{}{}{}{}", folder, kSeparators.back(), name, suffix);
    if (is_runnable(path)) return path;
  }
  return "";
}

}  // namespace whydiff
