#include "inputs/shapes.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "core/error.h"
#include "inputs/input_files.h"
#include "inputs/roles.h"

namespace whydiff {
namespace {

constexpr std::int64_t kSequenceLength = 16;
/// Survives the five halvings of a common backbone.
constexpr std::int64_t kImageSide = 64;
/// These leave a remainder at every vector width, and the side does so after each halving too.
constexpr std::int64_t kOddBatch = 3;
constexpr std::int64_t kOddLength = 13;
constexpr std::int64_t kOddSide = 49;

enum class Axis : std::uint8_t { batch, channels, sequence, side };

Axis kind_of(const Dimension& dimension, std::size_t axis, std::size_t rank) {
  if (mentions(dimension.symbol, {"batch"}) || (axis == 0 && rank > 1 && !mentions(dimension.symbol, {"seq", "len"})))
    return Axis::batch;
  if (mentions(dimension.symbol, {"channel"})) return Axis::channels;
  if (rank != 4 || mentions(dimension.symbol, {"seq", "len"})) return Axis::sequence;
  return axis == 1 && !mentions(dimension.symbol, {"height", "width"}) ? Axis::channels : Axis::side;
}

/// An encoder's keys and mask have a length of their own.
bool is_of_decoder(const ValueInfo& input) { return input.dimensions && !mentions(input.name, {"encoder", "cross"}); }

bool names_a_length(const Dimension& dimension) { return mentions(dimension.symbol, {"past", "seq", "len"}); }

/// A cache of five axes stacks keys and values along the first.
std::size_t batch_axis_of_cache(const ValueInfo& cache) { return cache.dimensions->size() == 5 ? 1 : 0; }

/// The axis along which a decoder's cache grows, if the input is part of one.
std::optional<std::size_t> past_axis(const ValueInfo& input) {
  if (!is_of_decoder(input) || input.dimensions->size() < 3 || !mentions(input.name, {"past"})) return std::nullopt;
  for (std::size_t axis = input.dimensions->size() - 1; axis > 0; --axis) {
    const Dimension& dimension = (*input.dimensions)[axis];
    if (dimension.extent < 0 && names_a_length(dimension)) return axis;
  }
  for (std::size_t axis = input.dimensions->size() - 1; axis > batch_axis_of_cache(input); --axis) {
    const Dimension& dimension = (*input.dimensions)[axis];
    if (dimension.extent < 0 && !mentions(dimension.symbol, {"batch", "channel", "head"})) return axis;
  }
  return std::nullopt;
}

bool holds_past(const ValueInfo& input) { return past_axis(input).has_value(); }

bool holds_tokens(const ValueInfo& input) {
  return is_of_decoder(input) && input.dimensions->size() > 1 && !past_axis(input) && !mentions(input.name, {"mask"});
}

/// A decoder's axes may be called "p" or "unk__3", or nothing. Those that must agree get one telling symbol.
std::vector<ValueInfo> with_telling_symbols(std::vector<ValueInfo> inputs) {
  const auto cache = std::ranges::find_if(inputs, holds_past);
  const auto tokens = std::ranges::find_if(inputs, holds_tokens);
  if (cache == inputs.end() || tokens == inputs.end()) return inputs;
  const auto symbol_or = [](const Dimension& dimension, const std::string& otherwise) {
    return names_a_length(dimension) ? dimension.symbol : otherwise;
  };
  const std::string past = symbol_or((*cache->dimensions)[*past_axis(*cache)], "past_length");
  const std::string fresh = symbol_or((*tokens->dimensions)[1], "new_length");
  std::map<std::string, std::string> renamed;
  const auto call = [&](Dimension& dimension, const std::string& symbol) {
    if (dimension.extent >= 0 || names_a_length(dimension)) return;
    if (dimension.symbol.empty()) {
      dimension.symbol = symbol;
    } else {
      renamed.emplace(dimension.symbol, symbol);
    }
  };
  call((*tokens->dimensions)[1], fresh);
  for (ValueInfo& input : inputs) {
    if (const auto axis = past_axis(input)) {
      call((*input.dimensions)[*axis], past);
      call((*input.dimensions)[batch_axis_of_cache(input)], "batch");
    } else if (holds_tokens(input) && mentions(input.name, {"_ids"})) {
      call(input.dimensions->back(), fresh);
    }
  }
  for (ValueInfo& input : inputs) {
    if (!input.dimensions) continue;
    for (Dimension& dimension : *input.dimensions) {
      if (renamed.contains(dimension.symbol)) dimension.symbol = renamed.at(dimension.symbol);
    }
  }
  return inputs;
}

/// Exporters write "past_sequence_length + 1" for a decoder that takes one token at a time.
bool takes_one_token(const Graph& graph) {
  return std::ranges::any_of(graph.inputs, [](const ValueInfo& input) {
    return input.dimensions && std::ranges::any_of(*input.dimensions, [](const Dimension& dimension) {
             return mentions(dimension.symbol, {"past"}) && dimension.symbol.ends_with("+ 1");
           });
  });
}

class ShapeMaker {
 public:
  ShapeMaker(const Model& model, const ShapeMap& given, Purpose purpose)
      : model_(model),
        inputs_(with_telling_symbols(model.graph.inputs)),
        given_(given),
        purpose_(purpose),
        made_{given} {
    for (const ValueInfo& input : inputs_) {
      if (!given.contains(input.name) || !input.dimensions) continue;
      for (std::size_t axis = 0; axis < input.dimensions->size(); ++axis)
        symbols_[(*input.dimensions)[axis].symbol] = given.at(input.name)[axis];
    }
  }

  MadeUpShapes make() {
    const std::vector<ValueInfo>& inputs = inputs_;
    const auto cache = std::ranges::find_if(inputs, holds_past);
    const auto tokens = std::ranges::find_if(inputs, holds_tokens);
    const bool is_decoder = cache != inputs.end() && tokens != inputs.end();
    if (is_decoder) choose_step(*tokens, *cache);
    for (const ValueInfo& input : inputs) {
      if (!given_.contains(input.name)) made_.shapes[input.name] = shape_of(input);
    }
    if (inputs.empty()) return made_;
    const Shape& first = made_.shapes.at((is_decoder ? *tokens : inputs.front()).name);
    if (first.size() > 1) made_.length = first[1];
    if (!is_decoder) return made_;
    made_.past = made_.shapes.at(cache->name)[*past_axis(*cache)];
    for (const ValueInfo& input : inputs) cover_past(input, (*tokens->dimensions)[1].symbol);
    return made_;
  }

 private:
  /// Prompts are padded, and have no past.
  void choose_step(const ValueInfo& tokens, const ValueInfo& cache) {
    const std::string& fresh = (*tokens.dimensions)[1].symbol;
    const std::string& past = (*cache.dimensions)[*past_axis(cache)].symbol;
    if (fresh == past) return;
    if (pads(purpose_) || purpose_ == Purpose::other_branch) {
      symbols_.emplace(past, 0);
    } else if (purpose_ == Purpose::one_step || takes_one_token(model_.graph)) {
      symbols_.emplace(fresh, 1);
    }
    has_step_ = true;
  }

  /// A decoder's mask spans the past and the new tokens.
  void cover_past(const ValueInfo& input, const std::string& fresh) {
    if (given_.contains(input.name) || !is_of_decoder(input) || input.dimensions->size() < 2) return;
    const Dimension& last = input.dimensions->back();
    const bool is_own_axis = last.extent < 0 && (last.symbol.empty() || last.symbol != fresh);
    if (is_own_axis && (mentions(input.name, {"mask"}) || mentions(last.symbol, {"total"})))
      made_.shapes.at(input.name).back() = *made_.past + made_.length;
  }

  std::int64_t extent_for(Axis axis) {
    const bool is_odd = purpose_ == Purpose::odd_sizes;
    if (axis == Axis::channels) return 3;
    if (axis == Axis::batch) return is_odd ? kOddBatch : pads(purpose_) ? 2 : 1;
    if (purpose_ == Purpose::unit_sizes || (purpose_ == Purpose::one_step && !std::exchange(has_step_, true))) return 1;
    if (axis == Axis::sequence) return is_odd ? kOddLength : kSequenceLength;
    return is_odd ? kOddSide : kImageSide;
  }

  Shape shape_of(const ValueInfo& input) {
    if (!input.dimensions) {
      throw Error("{} declares no shape for its input \"{}\". Give --shape {}=1x3x224x224, or --input.", model_.path,
                  input.name, input.name);
    }
    Shape shape;
    for (const Dimension& dimension : *input.dimensions) {
      symbols_.erase("");
      if (dimension.extent < 0 && !symbols_.contains(dimension.symbol))
        symbols_[dimension.symbol] = extent_for(kind_of(dimension, shape.size(), input.dimensions->size()));
      shape.push_back(dimension.extent >= 0 ? dimension.extent : symbols_.at(dimension.symbol));
    }
    return shape;
  }

  const Model& model_;
  std::vector<ValueInfo> inputs_;
  const ShapeMap& given_;
  Purpose purpose_;
  MadeUpShapes made_;
  std::map<std::string, std::int64_t> symbols_;
  /// Whether the axis that holds one step has been chosen.
  bool has_step_ = false;
};

}  // namespace

ShapeMap parse_shapes(const Model& model, const Names& arguments) {
  ShapeMap shapes;
  for (const std::string& argument : arguments) {
    const auto input = split_at_input(model, argument);
    if (!input) throw unknown_input(model, "--shape", argument.substr(0, argument.find('=')));
    Shape& shape = shapes[input->first->name];
    for (const std::string& text : split(input->second, 'x')) {
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
      if (error != std::errc() || end != text.data() + text.size() || shape.back() < 0) {
        throw Error("--shape {} is not a shape. Write it as {}=1x3x224x224.", argument, input->first->name);
      }
    }
    require_shape(*input->first, shape, "--shape");
  }
  return shapes;
}

MadeUpShapes make_up_shapes(const Model& model, const ShapeMap& given, Purpose purpose) {
  return ShapeMaker(model, given, purpose).make();
}

}  // namespace whydiff
