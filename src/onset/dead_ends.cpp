#include "onset/dead_ends.h"

#include "align/name_hints.h"
#include "onset/find_onset.h"

namespace whydiff {
namespace {

/// A consumer comes within this many tensors, after what prepares its other inputs.
constexpr std::size_t kReach = 3;

/// Several rows of a table may share a node, whose name is then the telling one.
const std::string& name_of(const MeasuredRow& row) { return row.node.empty() ? row.name : row.node; }

/// Heads of one model end in the same operator, while a consumer is another one, or the next layer.
bool may_feed(const MeasuredRow& earlier, const MeasuredRow& later) {
  if (earlier.count != later.count) return false;
  const auto words = [&](const auto& word_in) {
    return std::pair(word_in(name_of(earlier) + " " + earlier.op_type), word_in(name_of(later) + " " + later.op_type));
  };
  if (const auto [first, second] = words(align::operator_word); !first.empty() && !second.empty())
    return first != second;
  const auto [first, second] = words(align::stage_word);
  return !first.empty() && first == second;
}

bool is_taken_in(const MeasuredRows& measured, std::size_t i) {
  const std::vector<MeasuredRow>& rows = measured.rows;
  if (rows[i].differs_only_in_masks) return true;
  std::size_t seen = 0;
  for (std::size_t next = i + 1; next < rows.size() && seen < kReach; ++next) {
    const MeasuredRow& later = rows[next];
    if (!later.is_measured() || (later.is_beside_the_data && !later.fails())) continue;
    // A tensor of another size may as well be another head, with noise of its own.
    const double ratio = kRecoveredRatio / (rows[i].count == later.count ? 1 : 2);
    const bool carries_on = later.fails() || ratio * later.level >= rows[i].level;
    if ((seen++ == 0 && carries_on) || may_feed(rows[i], later)) return true;
  }
  // A device may dump a fused group's result under its first node's name.
  for (std::size_t next = i + 1; next < rows.size() && next <= i + kReach; ++next) {
    if (rows[next].count == rows[i].count && measured.holds_later_tensor(i, next)) return true;
  }
  return false;
}

}  // namespace

std::vector<std::size_t> find_dead_ends(const MeasuredRows& measured) {
  std::vector<std::size_t> ends;
  for (std::size_t i = 0; i < measured.rows.size(); ++i) {
    const MeasuredRow& row = measured.rows[i];
    if (row.fails() && row.may_be_output && (align::is_named_as_end(name_of(row)) || !is_taken_in(measured, i)))
      ends.push_back(i);
  }
  return ends;
}

}  // namespace whydiff
