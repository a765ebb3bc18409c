#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/dtype.h"
#include "core/text.h"

/// What is read from a kernel's source, and what is done to it, without a compiler.
namespace whydiff::kernel {

/// The words and numbers of a source and of the files beside it that it includes, without their comments.
class SourceWords {
 public:
  SourceWords(const std::string& source, const std::string& path);

  bool has(std::string_view word) const;
  bool has_prefix(std::string_view prefix) const;
  bool has_atomics() const { return has_prefix("atomic_") || has_prefix("atom_"); }
  /// Whether it may compute in floats, even if its arguments are integers.
  bool has_floats() const;
  /// Whether its results can depend on the work-group size.
  bool has_groups() const { return has_prefix("get_local_") || has("get_group_id") || has("get_num_groups"); }
  /// Whether it calls a built-in function that OpenCL lets be off by several ulps.
  bool has_inexact_functions() const;
  bool has_double_literals() const;
  /// What a lone `typedef X name;` makes the name stand for, followed to its end; else the name.
  std::string resolved(const std::string& name) const;

 private:
  void add(const std::string& source, const std::string& folder);

  Names words_;
  /// Each is read once, since headers with guards may include each other.
  std::set<std::string> included_;
};

/// How a source is changed before it is built.
struct SourceEdits {
  DType real = DType::f32;
  /// "on", "off", or "" for the compiler's own choice.
  std::string contract;
  /// Makes each inexact built-in function err as OpenCL allows.
  bool loose_functions = false;
  /// Makes 0.1 mean 0.1f, as it does without double. PoCL accepts the build option for that, but ignores it.
  bool float_literals = false;
};

/// The compiler's messages still give the lines of the file itself.
std::string edited_source(const std::string& source, const std::string& path, const SourceEdits& edits);

}  // namespace whydiff::kernel
