// What exporters put before and after a classical model.

#include <algorithm>
#include <bit>
#include <map>

#include "exact/layout.h"
#include "exact/open.h"
#include "exact/operators/ml/families.h"
#include "exact/operators/ml/scores.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

/// The first input as the runtime holds it, for comparing with numbers of its type.
Reals held_input(const Call& call) {
  const DType type = is_float(call.type(0)) ? call.type(0) : DType::f64;
  return mapped(Reals(call.tensor(0)), [=](double value) { return as_declared(value, type); });
}

template <typename T>
std::vector<T> per_feature(const Call& call, std::vector<T> values, std::string_view name) {
  if (values.size() != 1 && (call.rank(0) == 0 || std::ssize(values) != call.shape(0).back()))
    throw Error("attribute {} needs one value, or one for each feature", name);
  return values;
}

Outputs scaler(const Call& call) {
  const std::vector<double> offsets = per_feature(call, call.floats_attribute("offset"), "offset");
  const std::vector<double> scales = per_feature(call, call.floats_attribute("scale"), "scale");
  Reals y = Reals::copy_of(call.tensor(0));
  for (Index i = 0; i < y.size(); ++i) y[i] = (y[i] - offsets[i % offsets.size()]) * scales[i % scales.size()];
  return y.as(DType::f32);
}

Outputs normalizer(const Call& call) {
  const std::string_view norm = call.choice("norm", {"MAX", "L1", "L2"});
  Reals y = Reals::copy_of(samples_of(call).tensor());
  // The text's formulas forget that values can be negative. scikit-learn and the standard's evaluator do not.
  const bool is_literal =
      std::ranges::any_of(y, [](double value) { return value < 0; }) &&
      open_answer(call, {"the norm of negative values", {"by their sizes", "by the letter of the formula"}}) == 1;
  const auto size = [=](double value) { return is_literal ? value : std::abs(value); };
  for (Index i = 0; i < y.shape()[0]; ++i) {
    const std::span<double> row = y.row(i, y.shape()[1]);
    double divisor = norm == "L2" ? std::sqrt(sum_of_squares(row, call.sums())) : -kInf;
    if (norm == "L1") divisor = sum_of(row, call.sums(), size);
    for (const double value : row) divisor = norm == "MAX" ? larger(divisor, size(value)) : divisor;
    if (divisor == 0) continue;
    for (double& value : row) value = (is_literal && norm == "L2" ? std::abs(value) : value) / divisor;
  }
  return Value(y.tensor().reshaped(call.shape(0)), DType::f32);
}

Outputs imputer(const Call& call) {
  if (!is_float(call.type(0))) {
    const Shape values = per_feature(call, call.ints_attribute("imputed_value_int64s"), "imputed_value_int64s");
    const Index missing = call.int_attribute("replaced_value_int64", 0);
    Integers y = Integers::copy_of(call.tensor(0));
    for (Index i = 0; i < y.size(); ++i) y[i] = y[i] == missing ? values[i % values.size()] : y[i];
    return y.as(call.type(0));
  }
  const auto values = per_feature(call, call.floats_attribute("imputed_value_floats"), "imputed_value_floats");
  const double missing = call.float_attribute("replaced_value_float", 0);
  const Reals held = held_input(call);
  Reals y = Reals::copy_of(call.tensor(0));
  for (Index i = 0; i < y.size(); ++i) {
    if (held[i] == missing || (std::isnan(held[i]) && std::isnan(missing))) y[i] = values[i % values.size()];
  }
  return y.as(call.type(0));
}

Outputs binarizer(const Call& call) {
  const double threshold = call.float_attribute("threshold", 0);
  return mapped(held_input(call), [=](double value) { return value > threshold; }).as(call.type(0));
}

Outputs one_hot_encoder(const Call& call) {
  const Shape& categories = call.ints_attribute("cats_int64s");
  const Integers x(is_float(call.type(0)) ? truncated(held_input(call), DType::i64).tensor : call.tensor(0));
  std::map<Index, Index> columns;
  for (Index i = 0; i < std::ssize(categories); ++i) columns[categories[i]] = i;
  if (columns.size() != categories.size()) throw Unsupported("a category that is listed twice is undefined");
  Reals y = Reals::zeros(followed_by(x.shape(), {std::ssize(categories)}));
  for (Index i = 0; i < x.size(); ++i) {
    if (const auto column = columns.find(x[i]); column != columns.end()) {
      y[i * std::ssize(categories) + column->second] = 1;
    } else if (!call.flag("zeros", true)) {
      throw Error("{} is no category", x[i]);
    }
  }
  return y.as(DType::f32);
}

/// A LabelEncoder's keys or values.
Tensor listed_numbers(const Call& call, const std::string& prefix) {
  if (call.has_attribute(prefix + "_tensor")) {
    const Tensor& given = call.tensor_attribute(prefix + "_tensor");
    return given.reshaped({given.size()});
  }
  if (call.has_attribute(prefix + "_floats")) {
    const std::vector<double> values = call.floats_attribute(prefix + "_floats");
    return Tensor::from_doubles(DType::f32, {std::ssize(values)}, values);
  }
  if (!call.has_attribute(prefix + "_int64s")) throw Unsupported("whydiff does not hold strings");
  const Shape& values = call.ints_attribute(prefix + "_int64s");
  return Tensor::from_integers(DType::i64, {std::ssize(values)}, values);
}

Tensor default_value(const Call& call, DType type) {
  if (call.has_attribute("default_tensor")) {
    require(call.tensor_attribute("default_tensor").size() == 1, "default_tensor must hold one value");
    return converted(call.tensor_attribute("default_tensor"), type);
  }
  return is_float(type) ? Tensor::from_doubles(type, {}, std::vector{call.float_attribute("default_float", -0.0F)})
                        : Tensor::from_integers(type, {}, Shape{call.int_attribute("default_int64", -1)});
}

/// Equal for equal values, and for any two NaN.
Integers codes_of(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) return Integers(tensor);
  const Reals values(tensor);
  Integers codes = Integers::uninitialized(tensor.shape());
  for (Index i = 0; i < codes.size(); ++i)
    codes[i] = std::isnan(values[i]) ? -1 : std::bit_cast<Index>(values[i] == 0 ? 0 : values[i]);
  return codes;
}

Outputs label_encoder(const Call& call) {
  const Tensor keys = listed_numbers(call, "keys");
  const Tensor values = listed_numbers(call, "values");
  require(keys.size() == values.size(), "it needs a value for each key");
  require(is_float(keys.dtype()) == is_float(call.type(0)), "its keys must have its input's type");
  const Integers codes = codes_of(keys);
  std::map<Index, Index> places;
  for (Index i = 0; i < codes.size(); ++i) places[codes[i]] = i;
  Shape found;
  for (const Index code : codes_of(is_float(call.type(0)) ? held_input(call).tensor() : call.tensor(0)))
    found.push_back(places.contains(code) ? places.at(code) : -1);
  const Tensor otherwise = default_value(call, values.dtype());
  return Value(taken(values, 0, found, &otherwise).reshaped(call.shape(0)));
}

Outputs feature_extractor(const Call& call) {
  const Shape& shape = call.shape_of_rank_at_least(0, 1);
  const Shape positions = call.list(1);
  for (const Index position : positions) {
    if (position < 0 || position >= shape.back()) throw Error("there is no feature {}", position);
  }
  // A vector becomes a matrix of one row, as in the standard's evaluator.
  const Tensor x = shape.size() == 1 ? call.tensor(0).reshaped({1, shape[0]}) : call.tensor(0);
  return Value(taken(x, std::ssize(x.shape()) - 1, positions), call.type(0));
}

Outputs feature_vectorizer(const Call& call) {
  const Shape& widths = call.ints_attribute("inputdimensions");
  require(!widths.empty() && std::ssize(widths) == call.input_count(), "inputdimensions needs an entry for each input");
  std::vector<Value> parts;
  for (Index i = 0; i < call.input_count(); ++i) {
    const Shape& shape = call.shape_of_rank_at_least(i, 1);
    require(widths[i] >= 0 && widths[i] <= INT32_MAX, "inputdimensions is out of range");
    const bool is_row =
        shape.size() == 1 && shape[0] != 1 && open_answer(call, {"a vector of features", {"a row", "a column"}}) == 0;
    const Shape matrix = is_row ? Shape{1, shape[0]} : Shape{shape[0], count_of(shape, 1)};
    Shape columns = first_numbers(std::min(widths[i], matrix[1]));
    columns.resize(widths[i], -1);
    parts.emplace_back(taken(converted(call.tensor(i), DType::f64).reshaped(matrix), 1, columns), DType::f32);
  }
  return concatenated(parts, 1);
}

/// A list of maps is held as a matrix, with its columns in the order of their keys.
Outputs zip_map(const Call& call) {
  const Reals x = samples_of(call);
  const Names names = call.strings_attribute("classlabels_strings");
  const Shape numbers = call.ints_attribute("classlabels_int64s", {});
  Shape order = first_numbers(names.empty() ? std::ssize(numbers) : std::ssize(names));
  require(std::ssize(order) == x.shape()[1], "it needs a key for each column");
  const auto before = [&](Index a, Index b) { return names.empty() ? numbers[a] < numbers[b] : names[a] < names[b]; };
  std::ranges::sort(order, before);
  if (std::ranges::adjacent_find(order, std::not_fn(before)) != order.end())
    throw Unsupported("a key that is listed twice is undefined");
  return Value(taken(x.tensor(), 1, order), call.float_input(0).type);
}

constexpr Description in_f32(Kind kind, std::uint32_t properties = 0, terms::Counter terms = nullptr) {
  return {.kind = kind, .properties = properties, .terms = terms, .f16_since = kNoOpset};
}

constexpr Operator kMlFeatureOperators[] = {
    {"ArrayFeatureExtractor", feature_extractor, in_f32(Kind::move), 2},
    {"Binarizer", binarizer, in_f32(Kind::comparison, kElementwise), 1, "threshold"},
    {"FeatureVectorizer", feature_vectorizer, in_f32(Kind::selection), kAnyNumber, "inputdimensions"},
    {"Imputer", imputer, in_f32(Kind::selection, kDiscardsNan), 1,
     "imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64"},
    {"LabelEncoder", label_encoder, in_f32(Kind::comparison, kDiscardsNan), 1,
     "default_float default_int64 default_string default_tensor keys_floats keys_int64s keys_strings keys_tensor "
     "values_floats values_int64s values_strings values_tensor"},
    {"Normalizer", normalizer, in_f32(Kind::normalization, 0, terms::last_axis), 1, "norm:MAX|L1|L2"},
    {"OneHotEncoder", one_hot_encoder, in_f32(Kind::comparison), 1, "cats_int64s zeros"},
    {"Scaler", scaler, in_f32(Kind::arithmetic), 1, "offset scale"},
    {"ZipMap", zip_map, in_f32(Kind::move), 1, "classlabels_int64s classlabels_strings"},
};

}  // namespace

Family ml_feature_operators() { return kMlFeatureOperators; }

}  // namespace whydiff::exact
