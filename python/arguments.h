#pragma once

#include <map>
#include <span>

#include "commands/compare/compare.h"
#include "commands/fix/fix.h"
#include "commands/generate/generate.h"
#include "commands/run/run.h"
#include "formats/memory.h"

namespace whydiff::python {

/// These two are declared again in `_library.py`.
struct Setting {
  const char* key;
  const char* value;
  std::int64_t size;
};

struct ArrayView {
  /// The key of the setting that it stands for.
  const char* key;
  /// Arrays of one label are one side or one sample.
  const char* label;
  /// Null for an array that is given by itself.
  const char* name;
  std::int64_t name_size;
  const char* dtype;
  std::int64_t rank;
  const std::int64_t* shape;
  /// In elements.
  const std::int64_t* strides;
  const void* data;
};

std::string name_in(const ArrayView& view);
/// It lasts only as long as the caller's array.
Tensor view_of(const ArrayView& view);
Tensor copy_of(const ArrayView& view);

/// A call's arguments, whose types Python has checked. A list is a key that repeats, and None one that is absent.
class Arguments {
 public:
  Arguments(std::span<const Setting> settings, std::span<const ArrayView> arrays);

  std::optional<std::string> text(const std::string& key) const;
  Names texts(const std::string& key) const;
  std::uint64_t count(const std::string& key) const;
  std::optional<DType> dtype(const std::string& key) const;
  std::span<const ArrayView> arrays() const { return arrays_; }

  CompareRequest compare_request() const;
  RunRequest run_request() const;
  GenerateRequest generate_request() const;
  FixRequest fix_request() const;
  Options options() const;
  formats::Array only_array() const;

 private:
  double real(const std::string& key) const;
  std::string path(const std::string& key) const;
  std::vector<TensorSource> sources(std::string_view key) const;
  std::string side(const std::string& key, std::optional<TensorSource>& in_memory) const;
  InputRequest inputs() const;

  std::map<std::string, Names> settings_;
  std::span<const ArrayView> arrays_;
};

}  // namespace whydiff::python
