#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>

#include "core/text.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

/// What commands need of CLI11, whose headers are too slow to compile for each of them.
namespace whydiff {

/// One option or positional argument.
class Flag {
 public:
  explicit Flag(CLI::Option* option) : option_(option) {}

  Flag required() const;
  Flag between(double low, double high) const;
  Flag one_of(const Names& values) const;
  /// Lets one occurrence give several values.
  Flag split_at(char separator) const;
  Flag needs(Flag other) const;
  Flag excludes(Flag other) const;
  /// The heading that the help lists it under.
  Flag group(const std::string& heading) const;

 private:
  CLI::Option* option_;
};

/// Where a value goes. A `bool` makes a switch, and `Names` an option that may be repeated.
using Destination = std::variant<bool*, int*, std::int64_t*, std::uint64_t*, double*, std::string*, Names*,
                                 std::function<void(const std::string&)>>;

/// The command line of one command.
class Syntax {
 public:
  explicit Syntax(CLI::App* app) : app_(app) {}

  /// `names` is "-o,--output", or a word in capitals for a positional argument.
  Flag add(const std::string& names, const std::string& value_name, const std::string& help,
           const Destination& destination) const;
  /// Ends the help.
  void footer(const std::string& text) const;

 private:
  CLI::App* app_;
};

}  // namespace whydiff
