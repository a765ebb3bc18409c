#include "align/candidates.h"

#include <algorithm>
#include <tuple>

#include "align/agreement.h"
#include "core/error.h"

namespace whydiff::align {
namespace {

using formats::Arrangement;
using formats::Reader;

/// A result and its reshaped, transposed or scaled copies.
constexpr std::size_t kMostCandidates = 8;
/// Attention's tensors have four, and each further one multiplies the orders to try.
constexpr std::size_t kMostTransposedAxes = 4;

/// A glimpse that is further off than any rounding would leave it spares reading the tensor.
constexpr double kWorthReading = 0.3;

/// Null unless it is a tensor of floats.
Reader floats_of(const TensorEntry& entry) {
  try {
    const Reader reader = entry.open();
    return is_float(reader->dtype()) && element_count(reader->shape()) > 1 ? for_sampling(reader) : nullptr;
  } catch (const Error&) {
    // Comparing it reports why.
    return nullptr;
  }
}

/// The plain one first.
std::vector<Arrangement> transpositions_of(const Shape& wanted, bool transposes) {
  const Shape extents = formats::squeezed(wanted);
  Arrangement option = formats::plain_arrangement(extents);
  option.padded = option.wanted = wanted;
  std::vector<Arrangement> all;
  do {
    for (std::size_t axis = 0; axis < extents.size(); ++axis) option.stored[option.order[axis]] = extents[axis];
    all.push_back(option);
  } while (transposes && extents.size() <= kMostTransposedAxes && std::ranges::next_permutation(option.order).found);
  return all;
}

}  // namespace

CandidateFinder::CandidateFinder(const std::vector<TensorEntry>& known)
    : known_(known), shapes_(known.size()), glimpses_(known.size()) {
  for (std::size_t i = 0; i < known.size(); ++i) {
    const Reader reader = floats_of(known[i]);
    if (!reader) continue;
    shapes_[i] = reader->shape();
    glimpses_[i] = glimpse(*reader, formats::plain_arrangement(shapes_[i]));
    by_shape_[shapes_[i]].push_back(i);
  }
}

std::vector<Candidate> CandidateFinder::measured(const Reader& buffer, std::vector<Candidate> candidates) const {
  for (Candidate& each : candidates) {
    each.likeness = likeness_of(*each.arrangement.apply(buffer), *known_[each.known].open());
  }
  return candidates;
}

std::vector<Candidate> CandidateFinder::measure(const TensorEntry& entry, const std::vector<std::size_t>& among) const {
  const Reader buffer = floats_of(entry);
  if (!buffer) return {};
  const std::vector<double> seen = glimpse(*buffer, formats::plain_arrangement(buffer->shape()));
  std::vector<Candidate> candidates;
  for (const std::size_t i : among) {
    if (shapes_[i].empty() || element_count(shapes_[i]) != element_count(buffer->shape())) continue;
    candidates.push_back({i, formats::plain_arrangement(shapes_[i]), likeness_of(seen, glimpses_[i])});
  }
  while (candidates.size() > kMostCandidates) {
    const auto angle = [](const Candidate& each) { return each.likeness.angle; };
    candidates.erase(std::ranges::max_element(candidates.begin() + 1, candidates.end(), {}, angle));
  }
  return measured(buffer, std::move(candidates));
}

std::vector<Candidate> CandidateFinder::search(const TensorEntry& entry, bool transposes) const {
  const Reader buffer = floats_of(entry);
  if (!buffer) return {};
  std::vector<Candidate> nearest;
  const auto distance = [](const Candidate& each) { return each.likeness.distance; };
  for (const auto& [shape, members] : by_shape_) {
    if (element_count(shape) != element_count(buffer->shape())) continue;
    for (const Arrangement& arrangement : transpositions_of(shape, transposes)) {
      const std::vector<double> seen = glimpse(*buffer, arrangement);
      for (const std::size_t i : members) {
        const Likeness likeness = likeness_of(seen, glimpses_[i]);
        const auto place = std::ranges::upper_bound(nearest, likeness.distance, {}, distance);
        if (static_cast<std::size_t>(place - nearest.begin()) >= kMostCandidates) continue;
        nearest.insert(place, {i, arrangement, likeness});
        if (nearest.size() > kMostCandidates) nearest.pop_back();
      }
    }
  }
  std::erase_if(nearest, [](const Candidate& each) { return each.likeness.distance > kWorthReading; });
  std::ranges::sort(nearest, {}, [](const Candidate& each) { return std::tie(each.known, each.arrangement.order); });
  return measured(buffer, std::move(nearest));
}

}  // namespace whydiff::align
