#include "arguments.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/error.h"
#include "formats/untyped.h"

namespace whydiff::python {
namespace {

template <typename Number>
Number number_in(const std::string& text) {
  Number number{};
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

formats::Array array_of(const ArrayView& view) {
  return {view.name == nullptr ? std::nullopt : std::optional(std::string(view.name, view.name_size)),
          formats::dtype_spelled(view.dtype).value(),
          {view.shape, view.shape + view.rank},
          {view.strides, view.strides + view.rank},
          view.data};
}

}  // namespace

std::string name_in(const ArrayView& view) { return array_of(view).name.value_or(""); }

Tensor view_of(const ArrayView& view) { return formats::open_array(array_of(view), name_in(view))->load(); }

Tensor copy_of(const ArrayView& view) {
  Tensor tensor = view_of(view);
  if (tensor.data() != view.data) return tensor;
  Tensor copy = Tensor::uninitialized(tensor.dtype(), tensor.shape());
  std::copy_n(tensor.data(), tensor.byte_size(), copy.writable_data());
  return copy;
}

Arguments::Arguments(std::span<const Setting> settings, std::span<const ArrayView> arrays) : arrays_(arrays) {
  for (const Setting& setting : settings) settings_[setting.key].emplace_back(setting.value, setting.size);
}

Names Arguments::texts(const std::string& key) const { return settings_.contains(key) ? settings_.at(key) : Names{}; }

std::optional<std::string> Arguments::text(const std::string& key) const {
  return settings_.contains(key) ? std::optional(settings_.at(key).front()) : std::nullopt;
}

std::uint64_t Arguments::count(const std::string& key) const {
  return number_in<std::uint64_t>(text(key).value_or("0"));
}

std::optional<double> Arguments::real(const std::string& key) const {
  return has(key) ? std::optional(number_in<double>(text(key).value())) : std::nullopt;
}

std::optional<DType> Arguments::dtype(const std::string& key) const {
  const std::optional<std::string> spelled = text(key);
  if (!spelled) return std::nullopt;
  if (const std::optional<DType> dtype = formats::dtype_spelled(*spelled)) return dtype;
  throw Error("{} is \"{}\", which names no type. Give one such as \"f32\", \"f16\" or \"bf16\".", key, *spelled);
}

formats::Array Arguments::only_array() const { return array_of(arrays_.front()); }

std::vector<TensorSource> Arguments::sources(std::string_view key) const {
  const Names labels = texts(fmt::format("{}.label", key));
  std::map<std::string, std::vector<formats::Array>> by_label;
  for (const ArrayView& view : arrays_) {
    if (view.key == key) by_label[view.label].push_back(array_of(view));
  }
  std::vector<TensorSource> all;
  all.reserve(labels.size());
  for (const std::string& label : labels) all.push_back(formats::open_arrays(label, by_label[label]));
  return all;
}

Options Arguments::options() const {
  Options options{.precision = dtype("precision"),
                  .input_nodes = texts("input_nodes"),
                  .output_nodes = texts("output_nodes"),
                  .ascend_metrics = has("csv"),
                  .closeup = has("html") ? INT64_MAX : kQuickCloseup,
                  .reproducer = path("repro")};
  const auto take = [&](const std::string& key, double& value) { value = real(key).value_or(value); };
  take("min_cosine", options.requirement.min_cosine);
  take("max_relative_l2", options.requirement.max_relative_l2);
  take("max_mismatch", options.requirement.max_mismatch);
  take("atol", options.requirement.atol);
  take("timeout", options.timeout);
  if (const std::optional<double> size = real("memory_mib")) options.memory = std::llround(*size * (1 << 20));
  check_ranges(options);
  if (!options.reproducer.empty() && !text("model")) throw Error("a reproducer is cut from the model. Give model too.");
  return options;
}

}  // namespace whydiff::python
