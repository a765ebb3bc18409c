// Activations that pass through a QuantizeLinear and its DequantizeLinear nodes.

#include <algorithm>
#include <array>
#include <cmath>

#include "commands/fix/quantized/quantizer.h"
#include "exact/array.h"
#include "exact/traits.h"

namespace whydiff::requantize {
namespace {

/// How far a grid reaches beyond the samples' values. The first is added where they clip, and an end that lies beyond
/// the second is drawn in to half of that. Any other end stays, as calibration may have seen more inputs.
struct Room {
  double least;
  double most;
};
constexpr Room kRoomIn8Bits{1.1, 3};
constexpr Room kRoomIn16Bits{2, 16};

using Bounds = std::pair<double, double>;

/// The bounds of the original's node that makes this tensor, if it only clamps.
std::optional<Bounds> clamp_in_original(const Models& models, const std::string& tensor) {
  const std::optional<std::size_t> position = models.original_edges.producer(tensor);
  if (!position || !clamps(models.original.graph.nodes[*position])) return std::nullopt;
  const Node& node = models.original.graph.nodes[*position];
  const double largest = format_of(DType::f32).largest;
  const auto lookup = [&](const std::string& name) -> std::optional<exact::Value> {
    const std::optional<Tensor> values = name == node.inputs[0]
                                             ? Tensor::from_doubles(DType::f32, {2}, std::array{-largest, largest})
                                             : constant_in(models.original, models.original_edges, name);
    return values ? std::optional(exact::Value(*values)) : std::nullopt;
  };
  try {
    const Tensor ends = exact::evaluate(models.original, node, lookup).at(0).value().tensor;
    return Bounds{ends.at(0), ends.at(1)};
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

class Activation final : public Quantizer {
 public:
  Activation(const Models& models, NodeList quantizers, const Grid& grid)
      : models_(models), quantizers_(std::move(quantizers)), grid_(grid), source_(root().inputs[0]) {
    const Node* maker = models.maker_of(source_);
    // A quantizer drops a Relu or a Clip that its grid does the work of.
    if (maker == nullptr || !clamps(*maker)) clamp_ = clamp_in_original(models, name_in_original(quantizers_[0]));
    if (const std::optional<std::size_t> position = models.edges.producer(source_)) nodes.push_back(*position);
    for (const std::size_t quantizer : quantizers_) {
      for (const std::string& name : results_of(quantizer))
        std::ranges::copy(models.edges.consumers(name), std::back_inserter(nodes));
    }
    find_balanced_weights();
  }

  std::string observed() const override { return root().outputs[0]; }

  void observe(const Tensor& values) override {
    const double low = grid_.low() - grid_.scale / 2;
    const double high = grid_.high() + grid_.scale / 2;
    for (const double value : exact::Reals(values)) {
      if (!std::isfinite(value)) continue;
      seen_ = {std::min(seen_.first, value), std::max(seen_.second, value)};
      if (value > kMask && (value < low || value > high)) clipped_ += std::pow(value - std::clamp(value, low, high), 2);
    }
    ++samples_;
    if (weight_peaks_.empty() || values.shape().back() != std::ssize(weight_peaks_)) return;
    raise_peaks(peaks_, values, std::ssize(values.shape()) - 1);
  }

  std::vector<Setting> ladder(const Remedies& allowed, const Setting& /*start*/) const override {
    std::vector<Setting> rungs;
    const auto offer = [&](Remedy remedy, bool helps) {
      if (helps && allowed.contains(remedy)) rungs.push_back({{remedy}});
    };
    offer(Remedy::range, grid_for({{Remedy::range}}) != grid_);
    offer(Remedy::move_outliers, has_outliers());
    offer(Remedy::eight_bits, bits_of(grid_.type) < 8);
    offer(Remedy::sixteen_bits, !has_16_bits(grid_.type) && grid_.scale_type == DType::f32);
    offer(Remedy::in_float, true);
    return rungs;
  }

  void apply(const Setting& setting, Editor& editor) const override {
    if (setting.remedies.empty()) return;
    editor.set_grid(quantizers_, setting.has(Remedy::in_float) ? std::nullopt : std::optional(grid_for(setting)));
    if (setting.has(Remedy::move_outliers)) move_outliers(editor);
    if (setting.has(Remedy::in_float) && clamp_) editor.replace(quantizers_[0], restored(*clamp_));
  }

  TensorMap errors(const Setting& setting, const CleanRun& clean) const override {
    const std::string name = clean.variant.name_of(observed());
    if (setting.has(Remedy::in_float) || !clean.truth.tensors.contains(name)) return {};
    const std::vector<double> divisors = setting.has(Remedy::move_outliers) ? gains() : std::vector<double>{};
    return {{name, error_on(grid_for(setting), load(clean.truth.tensors, name), divisors)}};
  }

  double loss(const Setting& setting, const CleanRun& clean) const override {
    TensorMap all = errors(setting, clean);
    for (auto& [name, error] : all) {
      if (seen_.first > kMask) continue;
      const exact::Reals values(load(clean.truth.tensors, name));
      for (std::int64_t i = 0; i < values.size(); ++i) error.writable<float>()[i] *= values[i] > kMask ? 1 : 0;
    }
    return sum_of_squares(all);
  }

  double clipping() const override { return clipped_ / std::max(samples_, 1.0); }

  QuantizerRow describe(const Setting& setting) const override {
    const Grid grid = grid_for(setting);
    QuantizerRow row{.kind = QuantizerKind::activation,
                     .tensor = name_in_original(quantizers_[0]),
                     .harm = has_outliers() ? QuantizerHarm::outliers : QuantizerHarm::rounding,
                     .type = grid.type,
                     .bits = bits_of(grid.type),
                     .is_symmetric = grid.is_symmetric(),
                     .low = grid.low(),
                     .high = grid.high()};
    if (const Node* maker = models_.maker_of(source_)) row.nodes.push_back(maker->name);
    for (const std::size_t quantizer : quantizers_) {
      if (quantizer != quantizers_[0]) row.followers.push_back(name_in_original(quantizer));
      std::ranges::copy(models_.readers_in_original(name_in_original(quantizer)), std::back_inserter(row.nodes));
    }
    return row;
  }

 private:
  const Node& root() const { return models_.node(quantizers_[0]); }

  Names results_of(std::size_t quantizer) const {
    return outputs_of(models_.twin.graph, models_.edges.consumers(models_.node(quantizer).outputs[0]));
  }

  /// An output keeps its name after the pair, and any other tensor before it.
  std::string name_in_original(std::size_t quantizer) const {
    for (const std::string& name : results_of(quantizer)) {
      if (models_.edges.is_output(name)) return name;
    }
    return models_.node(quantizer).inputs[0];
  }

  Fragment restored(const Bounds& clamp) const {
    Fragment fragment;
    Names bounds;
    if (clamp != Bounds{0, format_of(DType::f32).largest}) {
      for (const auto& [end, value] : {std::pair("_low", clamp.first), {"_high", clamp.second}}) {
        bounds.push_back(models_.fresh(source_ + end));
        fragment.constants[bounds.back()] = Tensor::from_doubles(grid_.scale_type, {}, {&value, 1});
      }
    }
    fragment.add(clamping_node(root().name, source_, bounds, root().outputs[0]));
    return fragment;
  }

  Grid grid_for(const Setting& setting) const {
    if (setting.remedies.empty()) return grid_;
    const DType type = setting.has(Remedy::sixteen_bits) ? with_bits(grid_.type, 16)
                       : setting.has(Remedy::eight_bits) ? with_bits(grid_.type, 8)
                                                         : grid_.type;
    const Levels levels = Levels::of(type, grid_.is_symmetric());
    const Room room = has_16_bits(type) ? kRoomIn16Bits : kRoomIn8Bits;
    if (setting.has(Remedy::move_outliers)) {
      const double peak = room.least * balanced_peak();
      return Grid::spanning(-peak, peak, levels, grid_.scale_type);
    }
    const auto end_for = [&](double old, double seen) {
      if (seen > old + grid_.scale / 2 || (has_16_bits(type) && room.least * seen > old)) return room.least * seen;
      return old > room.most * seen && seen > 0 ? room.most / 2 * seen : old;
    };
    // Other inputs may have the mask that these lack.
    double low = grid_.low() < kMask ? grid_.low() : -end_for(-grid_.low(), -seen_.first);
    double high = end_for(grid_.high(), seen_.second);
    if (clamp_) std::tie(low, high) = std::pair(std::max(low, clamp_->first), std::min(high, clamp_->second));
    const bool stays = type == grid_.type && low == grid_.low() && high == grid_.high();
    return stays ? grid_ : Grid::spanning(low, high, levels, grid_.scale_type);
  }

  /// Outliers can move if a gain for each channel makes the tensor, and only products with weights read it.
  void find_balanced_weights() {
    const Node* maker = models_.maker_of(source_);
    if (maker == nullptr || quantizers_.size() > 1 || clamp_ || !models_.sole_reader_of(source_)) return;
    if (!ends_in_gains(*maker) && !traits::scales(*maker)) return;
    std::vector<double> peaks;
    for (const std::string& name : results_of(quantizers_[0])) {
      if (models_.edges.is_output(name)) return;
      for (const std::size_t reader : models_.edges.consumers(name)) {
        if (!add_reader(models_.node(reader), name, peaks)) return;
      }
    }
    for (std::size_t i = ends_in_gains(*maker) ? 1 : 0; i < maker->inputs.size(); ++i) {
      const std::string& name = maker->inputs[i];
      if (name.empty() || (!ends_in_gains(*maker) && !models_.edges.is_constant(name))) continue;
      const std::optional<Tensor> values = models_.constant(name);
      if (!values || values->shape() != Shape{std::ssize(peaks)} || !models_.sole_reader_of(name)) return;
      gain_inputs_.push_back(i);
    }
    if (!gain_inputs_.empty()) weight_peaks_ = std::move(peaks);
  }

  bool add_reader(const Node& reader, const std::string& name, std::vector<double>& peaks) {
    if (traits::reads_only_shape(reader)) return true;
    if (!traits::multiplies(reader) || reader.inputs.size() < 2 || reader.inputs[0] != name) return false;
    const std::string& weight = reader.inputs[1];
    const Node* source = models_.maker_of(weight);
    const std::optional<std::int64_t> channels = traits::output_channel_axis(reader, 1, 2);
    if (source == nullptr || !traits::dequantizes(*source) || !models_.sole_reader_of(weight) || !channels ||
        traits::output_channel_axis(reader, 0, 2) != 0) {
      return false;
    }
    const std::optional<Tensor> values = models_.constant(weight);
    if (!values || values->shape().size() != 2) return false;
    raise_peaks(peaks, *values, 1 - *channels);
    balanced_weights_[weight] = -1 - *channels;
    return true;
  }

  std::vector<double> gains() const { return balancing_gains(peaks_, weight_peaks_); }

  double balanced_peak() const {
    std::vector<double> peaks = gains();
    std::ranges::transform(peaks_, peaks, peaks.begin(), std::divides());
    return std::ranges::max(peaks);
  }

  bool has_outliers() const {
    return !peaks_.empty() &&
           grid_for({{Remedy::move_outliers}}).scale * kLeastGainOfBalance <= grid_for({{Remedy::range}}).scale;
  }

  void move_outliers(Editor& editor) const {
    for (const auto& [weight, axis] : balanced_weights_) editor.gains[weight] = {axis, gains()};
    const std::size_t position = models_.edges.producer(source_).value();
    Node maker = models_.node(position);
    Fragment fragment;
    for (const std::size_t input : gain_inputs_) {
      std::string& name = maker.inputs[input];
      if (const Node* source = models_.maker_of(name); source != nullptr && traits::dequantizes(*source)) {
        editor.gains[name] = {-1, inverted(gains())};
      } else {
        const Tensor values = scaled_along(models_.constant(name).value(), 0, inverted(gains()));
        name = models_.fresh(name.append("_balanced"));
        fragment.constants[name] = converted(values, grid_.scale_type);
      }
    }
    fragment.add(std::move(maker), position);
    editor.replace(position, std::move(fragment));
  }

  const Models& models_;
  /// The first rounds the values, and the others only keep them on its grid.
  NodeList quantizers_;
  Grid grid_;
  std::string source_;
  std::optional<Bounds> clamp_;

  Bounds seen_{0, 0};
  double clipped_ = 0;
  double samples_ = 0;

  /// Of each channel, if outliers can move.
  std::vector<double> peaks_;
  std::vector<double> weight_peaks_;
  /// With the axis that meets the channels, from the end.
  std::map<std::string, std::int64_t> balanced_weights_;
  std::vector<std::size_t> gain_inputs_;
};

}  // namespace

void find_activations(const Models& models, Quantizers& found, std::vector<bool>& is_covered) {
  for (std::size_t position = 0; position < is_covered.size(); ++position) {
    const Node& node = models.node(position);
    if (is_covered[position] || !is_half_of_pairs(models, position) || models.edges.is_constant(node.outputs[0]))
      continue;
    const Grid grid = grid_of(models, node).value();
    NodeList quantizers = quantizers_following(models, node.outputs[0], grid);
    quantizers.insert(quantizers.begin(), position);
    for (const std::size_t quantizer : quantizers) {
      is_covered[quantizer] = true;
      for (const std::size_t reader : models.edges.consumers(models.node(quantizer).outputs[0]))
        is_covered[reader] = true;
    }
    found.push_back(std::make_unique<Activation>(models, std::move(quantizers), grid));
  }
}

}  // namespace whydiff::requantize
