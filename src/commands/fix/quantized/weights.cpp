// Weights that a DequantizeLinear gives, with the biases that follow their scales.

#include <algorithm>
#include <cmath>

#include "commands/fix/quantized/weight_forms.h"
#include "exact/layout.h"
#include "exact/traits.h"
#include "metrics/alike.h"

namespace whydiff::requantize {
namespace {

/// Half of what 32 bits hold, which leaves the sum as much.
constexpr double kLargestBias = 1 << 30;

std::optional<QuantizedWeight> weight_of(const Models& models, const Node& dequantizer, const std::string& levels) {
  return stored_weight(models, levels, dequantizer.inputs.at(1), input_of(dequantizer, 2),
                       {dequantizer.get<std::int64_t>("axis", 1), dequantizer.get<std::int64_t>("block_size", 0)});
}

/// The float values that were quantized. If nothing has them, the rounded ones, without a name.
Models::Weight source_of(const Models& models, const std::string& levels, const QuantizedWeight& stored) {
  if (const Node* quantizer = models.maker_of(levels); quantizer != nullptr && traits::is_quantizer(*quantizer)) {
    if (const auto values = models.constant(quantizer->inputs[0])) return {quantizer->inputs[0], *values};
  }
  const Tensor rounded = stored.dequantized();
  const Models::Weight found = models.weight_like(levels, rounded.shape(), rounded, stored.step());
  return found.name.empty() ? Models::Weight{"", rounded} : found;
}

Tensor with_gains(const Tensor& values, const Editor& editor, const std::string& name) {
  const auto gains = editor.gains.find(name);
  if (gains == editor.gains.end()) return values;
  return scaled_along(values, std::ssize(values.shape()) + gains->second.axis, gains->second.values);
}

/// In 32 bits, on the grid of the sums that it is added to.
struct Bias {
  std::size_t dequantizer;
  std::string name;
  /// The other factor of those sums.
  std::string input;
  std::optional<Grid> input_grid;
  Tensor values;
};

class Weight final : public Quantizer {
 public:
  /// A table's rows may be picked by a `lookup` before they are dequantized.
  Weight(const Models& models, std::size_t dequantizer, std::optional<std::size_t> lookup, QuantizedWeight stored)
      : models_(models),
        dequantizer_(dequantizer),
        lookup_(lookup),
        name_(models.node(dequantizer).outputs[0]),
        float_name_(lookup ? models.fresh(name_ + "_table") : name_),
        stored_(std::move(stored)),
        source_(source_of(models, models.node(lookup.value_or(dequantizer)).inputs[0], stored_)),
        form_(WeightForm::of(stored_)) {
    lacks_original = source_.name.empty();
    nodes = models.edges.consumers(name_);
    if (const std::optional<Grid> grid = grid_of(models, models.node(dequantizer)))
      followers = quantizers_following(models, name_, *grid);
    std::set<std::optional<std::int64_t>> axes;
    for (const std::size_t position : nodes) {
      const Node& reader = models.node(position);
      const bool is_second = !lookup && input_of(reader, 1) == name_;
      axes.insert(is_second ? traits::output_channel_axis(reader, 1, std::ssize(form_.shape)) : std::nullopt);
      if (is_second) add_bias_of(reader);
      if (is_second && traits::multiplies(reader) && form_.levels.type == DType::i8)
        signed_products.push_back(position);
    }
    if (axes.size() == 1) form_.channel_axis = *axes.begin();
  }

  std::vector<Setting> ladder(const Remedies& allowed, const Setting& start) const override {
    if (lacks_original) return {};
    std::vector<Setting> rungs = lookup_ ? std::vector<Setting>{} : form_.ladder(allowed, start);
    if (allowed.contains(Remedy::sixteen_bits) && form_.bits() == 8 && form_.scale_type == DType::f32 && !lookup_)
      rungs.push_back({{Remedy::sixteen_bits}});
    if (allowed.contains(Remedy::in_float)) rungs.push_back({{Remedy::in_float}});
    return rungs;
  }

  void apply(const Setting& setting, Editor& editor) const override {
    if (setting.has(Remedy::in_float)) return apply_in_float(editor);
    const std::vector<double> least = least_scales(form_.with(setting).sharing, editor);
    const exact::Reals old_scales(stored_.scales);
    const bool has_gains = editor.gains.contains(name_);
    const bool stays = setting.remedies.empty() && !has_gains &&
                       (least.empty() || std::ranges::equal(least, old_scales, std::less_equal()));
    const QuantizedWeight weight =
        stays ? stored_ : requantized(setting, with_gains(source_.values, editor, name_), least);
    if (!stays) {
      Fragment fragment;
      fragment.add_weight(models_, name_, weight);
      editor.replace(dequantizer_, std::move(fragment));
      if (!followers.empty())
        editor.set_grid(followers,
                        Grid{weight.levels.dtype(), weight.scales.at(0), weight.zeros.at(0), form_.scale_type});
    }
    for (const Bias& bias : biases) {
      if (!stays || editor.grid_of_result(bias.input) != bias.input_grid || editor.gains.contains(bias.name))
        rewrite(bias, &weight, editor);
    }
  }

  TensorMap errors(const Setting& setting, const CleanRun& clean) const override {
    if (setting.has(Remedy::in_float)) return {};
    const Tensor rounded =
        (setting.remedies.empty() ? stored_ : requantized(setting, source_.values, {})).dequantized();
    const auto lookup = [&](const std::string& name) {
      return name == float_name_ ? exact::Value(rounded, form_.scale_type) : clean.find(name);
    };
    TensorMap all;
    for (const std::size_t position : clean.truth.edges.consumers(float_name_)) {
      const Node& reader = clean.truth.node(position);
      const std::optional<exact::Value> result = exact::evaluate(clean.truth.model, reader, lookup).at(0);
      if (result && !result->sequence) all.merge(clean.error_of(reader.outputs[0], result->tensor));
    }
    return all;
  }

  double bytes(const Setting& setting) const override { return form_.bytes(setting); }

  QuantizerRow describe(const Setting& setting) const override {
    QuantizerRow row = form_.describe(QuantizerKind::weight, setting);
    row.tensor = lacks_original ? name_ : source_.name;
    row.nodes = models_.readers_in_original(source_.name);
    return row;
  }

  std::vector<Bias> biases;
  /// The quantizers that keep its values on its grid, as after a Gather.
  NodeList followers;

 private:
  void add_bias_of(const Node& reader) {
    const std::string name = input_of(reader, 2);
    const std::optional<std::size_t> position = models_.edges.producer(name);
    if (!position || !traits::dequantizes(models_.node(*position)) || !models_.sole_reader_of(name)) return;
    const std::string& levels = models_.node(*position).inputs[0];
    const std::optional<QuantizedWeight> stored = weight_of(models_, models_.node(*position), levels);
    if (!stored || stored->levels.dtype() != DType::i32 || stored->levels.shape().empty()) return;
    biases.push_back({*position, name, reader.inputs[0], Editor(models_).grid_of_result(reader.inputs[0]),
                      source_of(models_, levels, *stored).values});
  }

  /// With which every bias fits its type.
  std::vector<double> least_scales(const Sharing& sharing, const Editor& editor) const {
    if (biases.empty() || sharing.block > 0 || form_.scale_type != DType::f32) return {};
    std::vector<double> least(sharing.axis ? form_.shape[*sharing.axis] : 1);
    for (const Bias& bias : biases) {
      const std::optional<Grid> input = editor.grid_of_result(bias.input);
      if (!input) continue;
      for (std::size_t i = 0; i < least.size(); ++i) {
        const bool has_own = least.size() > 1 && bias.values.size() == std::ssize(least);
        const double size = has_own ? std::abs(bias.values.at(static_cast<std::int64_t>(i))) : peak_of(bias.values);
        least[i] = std::max(least[i], size / input->scale / kLargestBias);
      }
    }
    return least;
  }

  /// Successive trials mostly ask for the same again.
  QuantizedWeight requantized(const Setting& setting, const Tensor& values, const std::vector<double>& least) const {
    const bool is_plain = values.data() == source_.values.data();
    const auto is_enough = [&](const QuantizedWeight& weight) {
      return least.empty() || std::ranges::equal(least, exact::Reals(weight.scales), std::less_equal());
    };
    const WeightForm form = form_.with(setting);
    if (is_plain && (!last_ || last_->first != setting))
      last_.emplace(setting, quantized(values, form.levels, form.sharing, form.scale_type));
    if (is_plain && last_ && is_enough(last_->second)) return last_->second;
    return quantized(values, form.levels, form.sharing, form.scale_type, least);
  }

  void rewrite(const Bias& bias, const QuantizedWeight* weight, Editor& editor) const {
    const Tensor values = with_gains(bias.values, editor, bias.name);
    const std::optional<Grid> input = editor.grid_of_result(bias.input);
    const std::int64_t channels = weight == nullptr ? 0 : weight->scales.size();
    Fragment fragment;
    // The product of two scales is too small for f16.
    if (!input || form_.scale_type != DType::f32 ||
        (channels != 1 && (channels != values.size() || channels != values.shape().back()))) {
      fragment.constants[bias.name] = converted(values, form_.scale_type);
      return editor.replace(bias.dequantizer, std::move(fragment));
    }
    const exact::Reals scales = exact::mapped(weight->scales.reshaped(channels == 1 ? Shape{} : Shape{channels}),
                                              [&](double scale) { return round_to(DType::f32, scale * input->scale); });
    exact::Reals levels = exact::Reals::copy_of(values);
    for (std::int64_t i = 0; i < levels.size(); ++i) levels[i] = std::nearbyint(levels[i] / scales[i % channels]);
    const Sharing sharing{channels == 1 ? std::nullopt : std::optional(std::ssize(values.shape()) - 1)};
    fragment.add_weight(models_, bias.name,
                        {converted(levels.tensor(), DType::i32), converted(scales.tensor(), DType::f32),
                         Tensor(DType::i32, scales.shape()), sharing});
    editor.replace(bias.dequantizer, std::move(fragment));
  }

  void apply_in_float(Editor& editor) const {
    Fragment fragment;
    fragment.constants[float_name_] = converted(with_gains(source_.values, editor, name_), form_.scale_type);
    if (lookup_) {
      Node node = models_.node(*lookup_);
      node.inputs[0] = float_name_;
      editor.retype(node.outputs[0], form_.scale_type);
      editor.bypass(dequantizer_, node.outputs[0]);
      fragment.add(std::move(node), lookup_);
    }
    editor.replace(lookup_.value_or(dequantizer_), std::move(fragment));
    editor.set_grid(followers, std::nullopt);
    for (const Bias& bias : biases) rewrite(bias, nullptr, editor);
  }

  const Models& models_;
  std::size_t dequantizer_;
  std::optional<std::size_t> lookup_;
  std::string name_;
  /// Of the whole weight, once it is float.
  std::string float_name_;
  QuantizedWeight stored_;
  Models::Weight source_;
  WeightForm form_;
  mutable std::optional<std::pair<Setting, QuantizedWeight>> last_;
};

}  // namespace

void find_weights(const Models& models, Quantizers& found, std::vector<bool>& is_covered) {
  for (std::size_t position = 0; position < is_covered.size(); ++position) {
    const Node& node = models.node(position);
    if (!traits::dequantizes(node) || node.attributes.contains("output_dtype")) continue;
    const std::optional<std::size_t> maker = models.edges.producer(node.inputs[0]);
    const bool is_looked_up = !models.edges.is_constant(node.inputs[0]) && maker &&
                              traits::indexed_axis(models.node(*maker), 1) && models.sole_reader_of(node.inputs[0]);
    const std::optional<std::size_t> lookup = is_looked_up ? maker : std::nullopt;
    std::optional<QuantizedWeight> stored = weight_of(models, node, models.node(lookup.value_or(position)).inputs[0]);
    if (!stored || size_of(stored->levels.dtype()) > 2 || (lookup && stored->sharing.axis)) continue;
    auto weight = std::make_unique<Weight>(models, position, lookup, std::move(*stored));
    is_covered[position] = is_covered[maker.value_or(position)] = true;
    for (const Bias& bias : weight->biases) is_covered[bias.dequantizer] = true;
    for (const std::size_t quantizer : weight->followers) {
      is_covered[quantizer] = true;
      for (const std::size_t reader : models.edges.consumers(models.node(quantizer).outputs[0]))
        is_covered[reader] = true;
    }
    found.push_back(std::move(weight));
  }
}

}  // namespace whydiff::requantize
