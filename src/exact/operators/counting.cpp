#include "exact/operators/counting.h"

#include <algorithm>
#include <map>

#include "core/cancel.h"
#include "exact/open.h"

namespace whydiff::exact {
namespace {

/// Each n-gram's number in the pool.
std::map<Shape, Index> pool_of(const Call& call) {
  const Shape& pool = call.ints_attribute("pool_int64s");
  Shape starts = call.ints_attribute("ngram_counts");
  starts.push_back(std::ssize(pool));
  require(starts[0] >= 0 && std::ranges::is_sorted(starts), "ngram_counts is out of range");
  std::map<Shape, Index> numbers;
  for (Index length = 1; length < std::ssize(starts); ++length) {
    require((starts[length] - starts[length - 1]) % length == 0, "the pool holds part of an n-gram");
    for (Index first = starts[length - 1]; first < starts[length]; first += length) {
      const bool is_new = numbers.emplace(Shape(&pool[first], &pool[first] + length), std::ssize(numbers)).second;
      require(is_new, "the pool holds an n-gram twice");
    }
  }
  return numbers;
}

std::vector<double> counts_in(const Call& call, std::span<const Index> tokens, const std::map<Shape, Index>& pool) {
  const Index count = std::ssize(tokens);
  const Index shortest = call.int_attribute("min_gram_length");
  const Index longest = std::min(call.int_attribute("max_gram_length"), count);
  const Index most_skipped = std::min(call.int_attribute("max_skip_count"), count);
  require(shortest > 0 && most_skipped >= 0, "its lengths are out of range");
  std::vector<double> counts(pool.size());
  for (Index stride = 1; stride <= most_skipped + 1; ++stride) {
    stop_if_cancelled();
    for (Index first = 0; first < count; ++first) {
      Shape gram;
      for (Index at = first; at < count && std::ssize(gram) < longest; at += stride) {
        gram.push_back(tokens[at]);
        // A single token skips nothing, and counts once.
        if (std::ssize(gram) < shortest || (gram.size() == 1 && stride > 1)) continue;
        if (const auto found = pool.find(gram); found != pool.end()) ++counts[found->second];
      }
    }
  }
  return counts;
}

Outputs tf_idf(const Call& call) {
  const Shape& shape = call.shape_of_rank_at_least(0, 1);
  require(shape.size() <= 2, "its input must be a text or a list of texts");
  const Integers tokens = call.integers(0);
  const std::map<Shape, Index> pool = pool_of(call);
  const Shape& columns = call.ints_attribute("ngram_indexes");
  require(!columns.empty() && columns.size() == pool.size() && std::ranges::min(columns) >= 0 &&
              std::ranges::max(columns) < INT32_MAX,
          "ngram_indexes must give a column for each n-gram");
  const std::string_view mode = call.choice("mode", {"TF", "IDF", "TFIDF"});
  std::vector<double> weights = call.floats_attribute("weights");
  if (weights.empty() || mode == "TF") weights.assign(columns.size(), 1);
  require(weights.size() == columns.size(), "it needs a weight for each n-gram");
  const Index width = std::ranges::max(columns) + 1;
  const auto has_own_weight = [&, number = 0](Index column) mutable { return weights[number++] == weights[column]; };
  // The text orders the weights like the pool. Exporters and runtimes order them like the output.
  const bool by_column =
      width <= std::ssize(weights) && !std::all_of(columns.begin(), columns.end(), has_own_weight) &&
      open_answer(call, {"the order of the n-grams' weights", {"that of the output", "that of the pool"}}) == 0;

  const Index texts = shape.size() == 1 ? 1 : shape[0];
  Reals y = Reals::zeros(shape.size() == 1 ? Shape{width} : Shape{texts, width});
  for (Index text = 0; text < texts; ++text) {
    const std::vector<double> counts = counts_in(call, tokens.row(text, shape.back()), pool);
    for (Index i = 0; i < std::ssize(counts); ++i) {
      y[text * width + columns[i]] +=
          (mode == "IDF" ? std::min(counts[i], 1.0) : counts[i]) * weights[by_column ? columns[i] : i];
    }
  }
  return y.as(DType::f32);
}

constexpr Operator kCountingOperators[] = {
    {"TfIdfVectorizer",
     tf_idf,
     {.kind = Kind::reduction, .terms = terms::last_axis, .f16_since = kNoOpset},
     1,
     "mode:TF|IDF|TFIDF max_gram_length max_skip_count min_gram_length ngram_counts ngram_indexes pool_int64s weights"},
};

}  // namespace

Family counting_operators() { return kCountingOperators; }

}  // namespace whydiff::exact
