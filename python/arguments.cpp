#include "arguments.h"

#include <algorithm>
#include <charconv>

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

std::uint64_t Arguments::count(const std::string& key) const { return number_in<std::uint64_t>(text(key).value()); }

double Arguments::real(const std::string& key) const { return number_in<double>(text(key).value()); }

std::string Arguments::path(const std::string& key) const {
  if (text(key) == "") throw Error("{} is an empty path. Give a file, or None.", key);
  return text(key).value_or("");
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

std::string Arguments::side(const std::string& key, std::optional<TensorSource>& in_memory) const {
  const std::vector<TensorSource> given = sources(key);
  return given.empty() ? path(key) : in_memory.emplace(given.front()).label;
}

InputRequest Arguments::inputs() const {
  InputRequest request;
  request.inputs = texts("inputs");
  request.arrays = sources("inputs");
  return request;
}

CompareRequest Arguments::compare_request() const {
  CompareRequest request{.model = path("model"),
                         .target_model = path("target_model"),
                         .inputs = inputs(),
                         .map = path("map_file"),
                         .dtype = dtype("dtype")};
  request.reference = side("reference", request.reference_arrays);
  request.target = side("target", request.target_arrays);
  return request;
}

RunRequest Arguments::run_request() const {
  RunRequest request{path("model"), path("target_model"), text("reference"), text("target"), inputs()};
  request.inputs.shapes = texts("shapes");
  request.inputs.seed = count("seed");
  return request;
}

GenerateRequest Arguments::generate_request() const {
  GenerateRequest request{path("model"), path("target_model"), text("reference"), text("target"), text("prompt")};
  if (text("has_prompt_ids")) request.prompt_ids.emplace();
  for (const std::string& id : texts("prompt_ids")) request.prompt_ids.value().push_back(number_in<std::int64_t>(id));
  request.tokens = static_cast<std::int64_t>(count("tokens"));
  request.max_kl = real("max_kl");
  return request;
}

FixRequest Arguments::fix_request() const {
  const RunRequest shared = run_request();
  return {.model = shared.model,
          .output = path("output"),
          .inputs = shared.inputs,
          .precision = dtype("precision"),
          .like = text("like"),
          .target_model = shared.target_model,
          .remedies = texts("remedies"),
          .target = text("target"),
          .prompts = texts("prompts"),
          .max_kl = text("max_kl") ? std::optional(real("max_kl")) : std::nullopt,
          .max_mean_kl = text("max_mean_kl") ? std::optional(real("max_mean_kl")) : std::nullopt};
}

Options Arguments::options() const {
  Options options{.requirement = {real("min_cosine"), real("max_relative_l2"), real("max_mismatch"), real("atol")},
                  .precision = dtype("precision"),
                  .timeout = real("timeout"),
                  .memory = static_cast<std::int64_t>(count("memory_mib")) << 20,
                  .input_nodes = texts("input_nodes"),
                  .output_nodes = texts("output_nodes"),
                  .closeup = kQuickCloseup,
                  .reproducer = path("repro")};
  check_ranges(options);
  if (!options.reproducer.empty() && !text("model")) throw Error("a reproducer is cut from the model. Give model too.");
  return options;
}

}  // namespace whydiff::python
