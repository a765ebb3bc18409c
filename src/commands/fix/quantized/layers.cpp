// Products that take floats and give floats: those that quantize their input at run time, and those with packed
// weights.

#include <algorithm>

#include "commands/fix/quantized/weight_forms.h"
#include "exact/layout.h"
#include "exact/traits.h"
#include "ir/onnx/nodes.h"

namespace whydiff::requantize {
namespace {

/// So many of a packed weight's rows are unpacked, to find the original's by.
constexpr std::int64_t kRowsUnpacked = 4;

class Layer : public Quantizer {
 public:
  void apply(const Setting& setting, Editor& editor) const override {
    if (!setting.remedies.empty() && !lacks_original) editor.replace(last_, fragment_for(setting));
  }

  TensorMap errors(const Setting& setting, const CleanRun& clean) const override {
    if (lacks_original || !clean.find(input_) || (setting.has(Remedy::in_float) && !setting.keeps_weights)) return {};
    const Fragment fragment = fragment_for(setting);
    std::map<std::string, exact::Value> own;
    for (const auto& [name, tensor] : fragment.constants) own.emplace(name, tensor);
    const auto lookup = [&](const std::string& name) -> std::optional<exact::Value> {
      if (own.contains(name)) return own.at(name);
      const std::optional<Tensor> constant = models_.constant(name);
      return constant ? exact::Value(*constant) : clean.find(name);
    };
    for (const auto& [node, origin] : fragment.nodes) {
      const exact::Values outputs = exact::evaluate(models_.twin, node, lookup, {.on_undefined = [](auto&&...) {}});
      for (std::size_t i = 0; i < outputs.size(); ++i) own[node.outputs[i]] = outputs[i].value();
    }
    return clean.error_of(result(), own.at(result()).tensor);
  }

  double bytes(const Setting& setting) const override { return form_.bytes(setting); }

 protected:
  Layer(const Models& models, std::string input, std::size_t last, WeightForm form, Models::Weight source)
      : models_(models), input_(std::move(input)), last_(last), form_(std::move(form)), source_(std::move(source)) {
    lacks_original = source_.name.empty();
    nodes = {last};
  }

  /// All of the layer's nodes.
  virtual Fragment fragment_for(const Setting& setting) const = 0;

  const std::string& result() const { return models_.node(last_).outputs[0]; }
  std::string named(const std::string& part) const { return models_.fresh(result() + "_new_" + part); }

  QuantizerRow row_for(QuantizerKind kind, const Setting& setting) const {
    QuantizerRow row = form_.describe(kind, setting);
    row.tensor = lacks_original ? result() : source_.name;
    row.nodes = models_.readers_in_original(source_.name);
    return row;
  }

  QuantizedWeight requantized(const Setting& setting, const std::vector<double>& gains = {}) const {
    if (!last_weight_ || last_weight_->first != setting) {
      const WeightForm form = form_.with(setting);
      const Tensor values = gains.empty() ? source_.values : scaled_along(source_.values, 0, gains);
      last_weight_.emplace(setting, quantized(values, form.levels, form.sharing, form.scale_type));
    }
    return last_weight_->second;
  }

  const Models& models_;
  std::string input_;
  std::size_t last_;
  WeightForm form_;
  Models::Weight source_;

 private:
  mutable std::optional<std::pair<Setting, QuantizedWeight>> last_weight_;
};

/// The nodes of a dynamic layer, in their order.
struct Chain {
  std::size_t quantizer;
  std::size_t product;
  std::size_t cast;
  std::size_t scales;
  std::size_t rescaling;
};

class DynamicLayer final : public Layer {
 public:
  DynamicLayer(const Models& models, const Chain& chain, const QuantizedWeight& stored)
      : Layer(models, models.node(chain.quantizer).inputs[0], chain.rescaling, WeightForm::of(stored),
              models.weight_like(models.node(chain.product).inputs[1], stored.levels.shape(), stored.dequantized(),
                                 stored.step())),
        chain_(chain) {
    form_.channel_axis = traits::output_channel_axis(product(), 1, std::ssize(form_.shape));
    if (form_.levels.type == DType::i8) signed_products = {chain.product};
  }

  std::string observed() const override { return form_.shape.size() == 2 && !lacks_original ? input_ : ""; }

  void observe(const Tensor& values) override { raise_peaks(peaks_, values, std::ssize(values.shape()) - 1); }

  std::vector<Setting> ladder(const Remedies& allowed, const Setting& start) const override {
    if (lacks_original) return {};
    std::vector<Setting> rungs = form_.ladder(allowed, start);
    const Setting best = rungs.empty() ? start : rungs.back();
    if (allowed.contains(Remedy::move_outliers) && has_outliers()) rungs.push_back(best.with(Remedy::move_outliers));
    if (!allowed.contains(Remedy::in_float)) return rungs;
    Setting weights_only = best.with(Remedy::in_float);
    weights_only.remedies.erase(Remedy::narrow_weights);
    weights_only.keeps_weights = true;
    rungs.insert(rungs.end(), {weights_only, {{Remedy::in_float}}});
    return rungs;
  }

  QuantizerRow describe(const Setting& setting) const override {
    QuantizerRow row = row_for(QuantizerKind::dynamic_layer, setting);
    const bool is_cured_by_weights = setting.remedies == Remedies{Remedy::per_channel};
    row.harm = is_cured_by_weights ? QuantizerHarm::weights
               : has_outliers()    ? QuantizerHarm::outliers
                                   : QuantizerHarm::rounding;
    return row;
  }

 private:
  const Node& product() const { return models_.node(chain_.product); }
  bool convolves() const { return form_.channel_axis == 0 && form_.shape.size() > 2; }

  std::vector<double> gains() const {
    std::vector<double> weight_peaks;
    raise_peaks(weight_peaks, source_.values, 0);
    return balancing_gains(peaks_, weight_peaks);
  }

  bool has_outliers() const {
    if (peaks_.empty()) return false;
    std::vector<double> balanced = gains();
    std::ranges::transform(peaks_, balanced, balanced.begin(), std::divides());
    return std::ranges::max(balanced) * kLeastGainOfBalance <= std::ranges::max(peaks_);
  }

  Fragment fragment_for(const Setting& setting) const override {
    Fragment fragment;
    if (setting.remedies.empty()) {
      for (const std::size_t position :
           {chain_.quantizer, chain_.product, chain_.cast, chain_.scales, chain_.rescaling})
        fragment.add(models_.node(position), position);
    } else if (setting.has(Remedy::in_float)) {
      if (setting.keeps_weights) fragment.add_weight(models_, named("weights"), requantized(setting));
      if (!setting.keeps_weights) fragment.constants[named("weights")] = converted(source_.values, form_.scale_type);
      Node node = in_float(product(), input_, named("weights"), result());
      node.name = models_.fresh(node.name + "_float");
      fragment.add(std::move(node), chain_.product);
    } else {
      add_integer_layer(setting, fragment);
    }
    return fragment;
  }

  void add_integer_layer(const Setting& setting, Fragment& fragment) const {
    const auto copy = [&](std::size_t position, Names inputs, Names outputs) {
      Node node = models_.node(position);
      if (position == chain_.quantizer) node.name = named("quantizer");
      std::tie(node.inputs, node.outputs) = std::pair(std::move(inputs), std::move(outputs));
      fragment.add(std::move(node), position);
    };
    const std::vector<double> factors = setting.has(Remedy::move_outliers) ? gains() : std::vector<double>{};
    if (!factors.empty()) {
      fragment.constants[named("gains")] = Tensor::from_doubles(DType::f32, {std::ssize(factors)}, inverted(factors));
      fragment.add(scaling_node(named("balancing"), input_, named("gains"), named("input")));
    }
    QuantizedWeight weight = requantized(setting, factors);
    if (convolves() && weight.sharing.axis) {
      Shape shape(form_.shape.size() - 1, 1);
      shape[0] = weight.scales.size();
      weight.scales = weight.scales.reshaped(shape);
      weight.zeros = exact::sliced(weight.zeros, 0, 0, 1).reshaped({});
    }
    const GridInputs grid = fragment.add_grid(models_, named("weights"), weight.scales, weight.zeros);
    fragment.constants[named("weights")] = weight.levels;
    copy(chain_.quantizer, {factors.empty() ? input_ : named("input")},
         {named("levels"), named("step"), named("zero")});
    copy(chain_.product, {named("levels"), named("weights"), named("zero"), grid.zero}, {named("sums")});
    copy(chain_.cast, {named("sums")}, {named("float_sums")});
    copy(chain_.scales, {named("step"), grid.scale}, {named("steps")});
    copy(chain_.rescaling, {named("float_sums"), named("steps")}, {result()});
  }

  Chain chain_;
  std::vector<double> peaks_;
};

/// Each column of a matrix of small integers becomes a row of bytes, with the first value in the lowest bits.
Tensor packed(const Tensor& levels, std::int64_t bits, std::int64_t row_bytes) {
  const Tensor turned = exact::permuted(levels, {1, 0});
  const std::int64_t depth = levels.shape()[0];
  Tensor result(DType::u8, {levels.shape()[1], row_bytes});
  const std::span<const std::uint8_t> values = turned.values<std::uint8_t>();
  const std::span<std::uint8_t> bytes = result.writable<std::uint8_t>();
  for (std::int64_t row = 0; row < result.shape()[0]; ++row) {
    for (std::int64_t k = 0; k < depth; ++k)
      bytes[row * row_bytes + k * bits / 8] |= values[row * depth + k] << (k * bits % 8);
  }
  return result;
}

class PackedLayer final : public Layer {
 public:
  PackedLayer(const Models& models, std::size_t position, WeightForm form, Models::Weight source)
      : Layer(models, models.node(position).inputs[0], position, std::move(form), std::move(source)) {}

  std::vector<Setting> ladder(const Remedies& allowed, const Setting& start) const override {
    if (lacks_original) return {};
    std::vector<Setting> rungs = form_.ladder(allowed, start);
    if (allowed.contains(Remedy::in_float)) rungs.push_back({{Remedy::in_float}});
    return rungs;
  }

  QuantizerRow describe(const Setting& setting) const override { return row_for(QuantizerKind::packed_layer, setting); }

 private:
  Fragment fragment_for(const Setting& setting) const override {
    Fragment fragment;
    Node node = models_.node(last_);
    if (setting.has(Remedy::in_float)) {
      const std::string bias = input_of(node, 5);
      fragment.constants[named("weights")] = converted(source_.values, form_.scale_type);
      fragment.add(matrix_product_node(node.name, input_, named("weights"), bias.empty() ? result() : named("sums")));
      if (!bias.empty()) fragment.add(adding_node(named("bias"), named("sums"), bias, result()));
      return fragment;
    }
    if (!setting.remedies.empty()) repack(setting, node, fragment.constants);
    fragment.add(std::move(node), last_);
    return fragment;
  }

  void repack(const Setting& setting, Node& node, TensorMap& constants) const {
    const QuantizedWeight weight = requantized(setting);
    const std::int64_t bits = form_.with(setting).bits();
    const std::int64_t block_bytes = weight.sharing.block * bits / 8;
    const std::int64_t blocks = weight.scales.shape()[0];
    node.attributes["bits"] = bits;
    node.attributes["block_size"] = weight.sharing.block;
    constants[node.inputs[1] = named("weights")] =
        packed(weight.levels, bits, blocks * block_bytes).reshaped({form_.shape[1], blocks, block_bytes});
    constants[node.inputs[2] = named("scales")] = exact::permuted(weight.scales, {1, 0});
    if (!form_.levels.is_symmetric)
      constants[node.inputs[3] = named("zero_points")] = packed(weight.zeros, bits, exact::ceil_div(blocks * bits, 8));
  }
};

std::unique_ptr<Quantizer> packed_layer(const Models& models, std::size_t position) {
  Node node = models.node(position);
  const Shape shape{node.get<std::int64_t>("K", 0), node.get<std::int64_t>("N", 0)};
  const std::optional<Tensor> scales = models.constant(node.inputs.at(2));
  if (!scales || !input_of(node, 4).empty() || shape[0] <= 0 || shape[1] <= 0) return nullptr;
  exact::Reals rows = exact::Reals::zeros({std::min(kRowsUnpacked, shape[0]), shape[0]});
  for (std::int64_t row = 0; row < rows.shape()[0]; ++row) rows[row * shape[0] + row] = 1;
  node.inputs.resize(std::min<std::size_t>(node.inputs.size(), 4));
  const auto lookup = [&](const std::string& name) -> std::optional<exact::Value> {
    if (name == node.inputs[0]) return exact::Value(rows.tensor(), scales->dtype());
    const std::optional<Tensor> constant = models.constant(name);
    return constant ? std::optional(exact::Value(*constant)) : std::nullopt;
  };
  const Tensor first_rows = exact::evaluate(models.twin, node, lookup).at(0).value().tensor;
  const Levels levels{DType::u8, 0, static_cast<double>((1 << node.get<std::int64_t>("bits", 4)) - 1),
                      input_of(node, 3).empty()};
  return std::make_unique<PackedLayer>(
      models, position, WeightForm{shape, levels, {0, node.get<std::int64_t>("block_size", 0)}, scales->dtype()},
      models.weight_like(node.inputs[1], shape, first_rows, QuantizedWeight{.scales = *scales}.step()));
}

/// The input of a node with two that is not this one.
const std::string& other_input(const Node& node, const std::string& input) {
  return node.inputs.at(node.inputs[0] == input ? 1 : 0);
}

std::optional<Chain> chain_around(const Models& models, std::size_t position) {
  const Node& product = models.node(position);
  const std::optional<std::size_t> quantizer = models.edges.producer(product.inputs[0]);
  const std::optional<std::size_t> cast = models.sole_reader_of(product.outputs[0]);
  if (!quantizer || !quantizes_dynamically(models.node(*quantizer)) || !cast) return std::nullopt;
  const std::string& sums = models.node(*cast).outputs[0];
  const std::optional<std::size_t> rescaling = models.sole_reader_of(sums);
  if (traits::cast_type(models.node(*cast)) != DType::f32 || !rescaling || !traits::scales(models.node(*rescaling)))
    return std::nullopt;
  const std::string& steps = other_input(models.node(*rescaling), sums);
  const std::optional<std::size_t> scales = models.edges.producer(steps);
  if (!scales || !traits::scales(models.node(*scales)) || !models.sole_reader_of(steps) ||
      std::ranges::count(models.node(*scales).inputs, models.node(*quantizer).outputs.at(1)) != 1) {
    return std::nullopt;
  }
  return Chain{*quantizer, position, *cast, *scales, *rescaling};
}

std::unique_ptr<Quantizer> dynamic_layer(const Models& models, std::size_t position) {
  const std::optional<Chain> chain = chain_around(models, position);
  const Node& product = models.node(position);
  const std::optional<Tensor> levels = models.constant(product.inputs.at(1));
  if (!chain || !levels) return nullptr;
  const std::optional<QuantizedWeight> stored = stored_weight(
      models, product.inputs[1], other_input(models.node(chain->scales), models.node(chain->quantizer).outputs[1]),
      input_of(product, 3), {traits::output_channel_axis(product, 1, std::ssize(levels->shape()))});
  return stored ? std::make_unique<DynamicLayer>(models, *chain, *stored) : nullptr;
}

}  // namespace

void find_layers(const Models& models, Quantizers& found, std::vector<bool>& is_covered) {
  for (std::size_t position = 0; position < is_covered.size(); ++position) {
    const Node& node = models.node(position);
    std::unique_ptr<Quantizer> layer = multiplies_by_blocks(node)  ? packed_layer(models, position)
                                       : multiplies_integers(node) ? dynamic_layer(models, position)
                                                                   : nullptr;
    if (!layer) continue;
    is_covered[position] = true;
    if (multiplies_integers(node)) is_covered[models.edges.producer(node.inputs[0]).value()] = true;
    found.push_back(std::move(layer));
  }
}

}  // namespace whydiff::requantize
