#include "commands/fix/quantized/quantizer.h"

#include <algorithm>
#include <cmath>

#include "exact/elementwise.h"
#include "exact/traits.h"

namespace whydiff::requantize {

Setting Setting::with(Remedy remedy) const {
  Setting setting = *this;
  setting.remedies.insert(remedy);
  return setting;
}

std::optional<exact::Value> CleanRun::find(const std::string& tensor) const {
  const std::string name = variant.name_of(tensor);
  const TensorMap& constants = truth.model.graph.initializers;
  return constants.contains(name) ? exact::Value(constants.at(name)) : truth.lookup_in(truth.tensors)(name);
}

TensorMap CleanRun::error_of(const std::string& tensor, const Tensor& values) const {
  const std::string name = variant.name_of(tensor);
  if (!truth.tensors.contains(name) || !is_float(truth.facts.at(name).type)) return {};
  const auto difference = [](double got, double due) { return std::isfinite(got - due) ? got - due : 0; };
  const exact::Reals error = exact::combined<double>(values, load(truth.tensors, name), difference);
  return {{name, exact::copy_as(error.tensor(), DType::f32)}};
}

double Quantizer::loss(const Setting& setting, const CleanRun& clean) const {
  return sum_of_squares(errors(setting, clean));
}

double sum_of_squares(const TensorMap& tensors) {
  double sum = 0;
  for (const auto& [name, tensor] : tensors) {
    for (const double value : tensor.values<float>()) sum += value * value;
  }
  return sum;
}

bool is_half_of_pairs(const Models& models, std::size_t quantizer) {
  const Node& node = models.node(quantizer);
  const std::optional<Grid> grid = traits::is_quantizer(node) ? grid_of(models, node) : std::nullopt;
  if (!grid || models.edges.is_output(node.outputs[0])) return false;
  const NodeList& readers = models.edges.consumers(node.outputs[0]);
  return !readers.empty() && std::ranges::all_of(readers, [&](std::size_t reader) {
    return traits::dequantizes(models.node(reader)) && grid_of(models, models.node(reader)) == grid;
  });
}

NodeList quantizers_following(const Models& models, const std::string& tensor, const Grid& grid) {
  NodeList found;
  Names pending{tensor};
  while (!pending.empty()) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    for (const std::size_t position : models.edges.consumers(name)) {
      const Node& node = models.node(position);
      if (node.inputs.empty() || node.inputs[0] != name) continue;
      const auto is_data = [&](const std::string& input) {
        return traits::passes_on(node, &input - node.inputs.data());
      };
      const bool moves = traits::only_moves(node) && std::ranges::count_if(node.inputs, is_data) == 1;
      const bool selects = traits::kind_of(node) == exact::Kind::selection && node.inputs.size() == 1;
      const bool follows = is_half_of_pairs(models, position) && grid_of(models, node) == grid;
      if (follows) found.push_back(position);
      if (follows || moves || selects || traits::dequantizes(node))
        pending.insert(pending.end(), node.outputs.begin(), node.outputs.end());
    }
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace whydiff::requantize
