#pragma once

#include <map>
#include <span>

#include "findings/options.h"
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

/// A call's arguments, which `_keywords.py` has checked. A list is a key that repeats, and None one that is absent.
class Arguments {
 public:
  Arguments(std::span<const Setting> settings, std::span<const ArrayView> arrays);

  std::optional<std::string> text(const std::string& key) const;
  Names texts(const std::string& key) const;
  bool has(const std::string& key) const { return settings_.contains(key); }
  /// Empty if it is absent.
  std::string path(const std::string& key) const { return text(key).value_or(""); }
  /// 0 if it is absent.
  std::uint64_t count(const std::string& key) const;
  std::optional<double> real(const std::string& key) const;
  std::optional<DType> dtype(const std::string& key) const;
  std::span<const ArrayView> arrays() const { return arrays_; }
  /// The arrays that stand for this setting: a side, or samples.
  std::vector<TensorSource> sources(std::string_view key) const;
  formats::Array only_array() const;
  Options options() const;

 private:
  std::map<std::string, Names> settings_;
  std::span<const ArrayView> arrays_;
};

}  // namespace whydiff::python
