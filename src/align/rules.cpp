#include "align/rules.h"

#include <algorithm>
#include <numeric>

#include "align/fit.h"
#include "core/error.h"
#include "core/name_patterns.h"
#include "formats/raw_array.h"
#include "formats/untyped.h"
#include "platform/system.h"

namespace whydiff {
namespace {

using formats::Reader;

/// By the name that `inspect` lists, or by its file's.
bool is_named(const Rule& rule, const TensorEntry& entry) {
  const std::string& path = entry.origin;
  return rule.name == entry.name || (path.size() > rule.name.size() && path.ends_with(rule.name) &&
                                     kSeparators.find(path[path.size() - rule.name.size() - 1]) != std::string::npos);
}

bool applies(const Rule& rule, const TensorEntry& entry) {
  return is_named(rule, entry) ||
         (rule.name.find_first_of("*?") != std::string::npos && matches_pattern(rule.name, entry.name));
}

void overlay(const Rule& later, Rule& rule) {
  const auto take = [&](auto member) {
    if (later.*member) rule.*member = later.*member;
  };
  take(&Rule::partner);
  take(&Rule::dtype);
  take(&Rule::shape);
  take(&Rule::transpose);
  take(&Rule::layout);
  take(&Rule::axis);
  take(&Rule::ignore);
  if (!later.scale.empty()) rule.scale = later.scale;
  if (!later.zero_point.empty()) rule.zero_point = later.zero_point;
}

Reader typed(const Reader& reader, DType dtype, bool insists, const std::string& origin) {
  if (const formats::Untyped* bytes = formats::untyped(reader)) return bytes->require(dtype);
  if (!insists) return with_default_type(reader, dtype);
  if (size_of(dtype) == size_of(reader->dtype())) return formats::reinterpreted(reader, dtype, reader->shape());
  throw Error("{} holds {}, which cannot be read as the {} that --map gives. Leave its dtype out.", origin,
              name_of(reader->dtype()), name_of(dtype));
}

Reader shaped(const Reader& reader, const Shape& shape, const std::string& origin) {
  const std::int64_t count = formats::data_bytes({DType::u8, shape}, "--map");
  if (const formats::Untyped* bytes = formats::untyped(reader)) {
    return std::make_shared<formats::Untyped>(bytes->require(DType::u8), origin, shape, bytes->likely());
  }
  if (count == element_count(reader->shape())) return formats::reshaped(reader, shape);
  throw Error("{} has {}, which do not fill the shape {} that --map gives. Correct its shape or dtype.", origin,
              counted(element_count(reader->shape()), "value"), shape_text(shape));
}

Reader dequantized(const Reader& reader, const Rule& rule, const std::string& origin) {
  const std::vector<double> scale = rule.scale.empty() ? std::vector{1.0} : rule.scale;
  const std::vector<double> zero_point = rule.zero_point.empty() ? std::vector{0.0} : rule.zero_point;
  const Shape& shape = reader->shape();
  // The default is ONNX's.
  const std::int64_t axis = rule.axis.value_or(1) + (rule.axis.value_or(1) < 0 ? std::ssize(shape) : 0);
  for (const std::size_t count : {scale.size(), zero_point.size()}) {
    if (count == 1 || (axis >= 0 && axis < std::ssize(shape) && shape[axis] == count)) continue;
    throw Error("--map gives {} scales or zero points for axis {} of {}, which is {}. Correct its axis or shape.",
                count, rule.axis.value_or(1), origin, shape_text(shape));
  }
  return formats::dequantized(reader, scale, zero_point, axis);
}

Reader transposed(const Reader& reader, const Shape& order, const std::string& origin) {
  Shape axes(reader->shape().size());
  std::iota(axes.begin(), axes.end(), 0);
  if (std::ranges::is_permutation(order, axes)) return formats::permuted(reader, order);
  throw Error("--map transposes {}, which is {}, by something other than its axes. List each once, from 0.", origin,
              shape_text(reader->shape()));
}

/// A rule that does not name the tensor leaves it alone where it does not fit: a float is not dequantized.
Reader ruled(Reader reader, const Rule& rule, bool names_it, const std::string& origin) {
  if (rule.dtype) reader = typed(reader, *rule.dtype, names_it, origin);
  if (rule.shape) reader = shaped(reader, *rule.shape, origin);
  const bool dequantizes = !rule.scale.empty() || !rule.zero_point.empty();
  if (formats::untyped(reader) != nullptr && (dequantizes || rule.transpose)) {
    throw Error("{} does not say its type. Give its dtype in --map too.", origin);
  }
  if (rule.transpose && (names_it || rule.transpose->size() == reader->shape().size())) {
    reader = transposed(reader, *rule.transpose, origin);
  }
  if (dequantizes && (names_it || may_encode_floats(reader->dtype()))) reader = dequantized(reader, rule, origin);
  return reader;
}

}  // namespace

std::optional<formats::Layout> Described::layout_of(const TensorEntry& entry) const {
  const auto layout = layouts.find(entry.name);
  return layout == layouts.end() ? std::nullopt : std::optional(layout->second);
}

Described described(TensorSource source, const std::vector<Rule>& rules, std::optional<DType> dtype) {
  Described result{std::move(source)};
  if (rules.empty() && !dtype) return result;
  std::vector<TensorEntry> kept;
  for (TensorEntry& entry : result.source.entries) {
    Rule rule;
    bool names_it = false;
    for (const Rule& later : rules) {
      if (!applies(later, entry)) continue;
      overlay(later, rule);
      names_it = names_it || (is_named(later, entry) && (later.dtype || !later.scale.empty() || later.transpose));
    }
    if (rule.ignore.value_or(false)) continue;
    if (rule.partner) result.partners[entry.name] = *rule.partner;
    if (rule.layout) result.layouts[entry.name] = *rule.layout;
    entry.open = [open = entry.open, origin = entry.origin, rule, names_it, dtype] {
      return ruled(dtype && !rule.dtype ? with_default_type(open(), *dtype) : open(), rule, names_it, origin);
    };
    kept.push_back(std::move(entry));
  }
  if (kept.empty()) throw Error("--map ignores every tensor of {}. Leave some to compare.", result.source.label);
  result.source.entries = std::move(kept);
  return result;
}

void check_rules(const std::vector<Rule>& rules, const formats::Tree& tree) {
  for (const Rule& rule : rules) {
    const auto has_it = [&](const formats::Part& part) {
      return std::ranges::any_of(part.source.entries, [&](const TensorEntry& entry) { return applies(rule, entry); });
    };
    if (std::ranges::any_of(tree.parts, has_it)) continue;
    throw Error("--map has a rule for \"{}\", and {} has no such tensor. `whydiff inspect` lists its names.", rule.name,
                tree.label);
  }
}

Reader with_default_type(const Reader& reader, DType dtype) {
  if (const formats::Untyped* bytes = formats::untyped(reader)) return bytes->require(dtype);
  const bool holds_bits = (reader->dtype() == DType::u16 || reader->dtype() == DType::u8) && is_float(dtype) &&
                          size_of(dtype) == size_of(reader->dtype());
  return holds_bits ? formats::reinterpreted(reader, dtype, reader->shape()) : reader;
}

}  // namespace whydiff
