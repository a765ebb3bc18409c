#include "align/columns.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "align/words.h"
#include "core/error.h"
#include "formats/kind.h"
#include "formats/table.h"
#include "platform/system.h"

namespace whydiff {
namespace {

using formats::Columns;
using formats::Reader;

/// Equal for "Wind speed" and "wind_speed_gpu", but not for "a+b" and "a-b".
std::string loose_heading(const std::string& heading) {
  std::string spaced = lower_case(heading);
  std::ranges::replace(spaced, '_', ' ');
  Names words = split(spaced, ' ');
  std::erase_if(words, [](const std::string& word) { return word.empty() || align::is_device_word(word); });
  return joined(words, " ");
}

/// One side's columns that have no partner yet, by heading.
using Waiting = std::map<std::string, Shape>;

template <typename Key>
Waiting waiting_of(const Columns& columns, const std::map<std::int64_t, std::int64_t>& partners, const Key& key) {
  Waiting waiting;
  if (columns.counter && !partners.contains(formats::kCounter)) {
    waiting[key(columns.counter->heading)].push_back(formats::kCounter);
  }
  for (std::int64_t i = 0; i < columns.count; ++i) {
    if (!partners.contains(i)) waiting[key(columns.headings[i])].push_back(i);
  }
  return waiting;
}

/// The target's column for each of the reference's that has one.
std::map<std::int64_t, std::int64_t> partners_of(const Columns& reference, const Columns& target) {
  std::map<std::int64_t, std::int64_t> ours;
  std::map<std::int64_t, std::int64_t> theirs;
  const auto join = [&](const auto& key, bool may_repeat) {
    Waiting others = waiting_of(target, theirs, key);
    for (const auto& [heading, own] : waiting_of(reference, ours, key)) {
      const Shape& other = others[heading];
      if (own.size() != other.size() || (!may_repeat && (own.size() > 1 || heading.empty()))) continue;
      for (std::size_t k = 0; k < own.size(); ++k) theirs[ours[own[k]] = other[k]] = own[k];
    }
  };
  // Columns that share a heading pair in order, if each side has as many.
  join(std::identity(), true);
  join(loose_heading, false);
  // Numbers that count the rows on both sides are no values.
  if (const auto counter = ours.find(formats::kCounter); counter != ours.end() && counter->second == formats::kCounter)
    ours.erase(counter);
  return ours;
}

bool has_headings(const Reader& reader) {
  const Columns* columns = formats::columns_of(reader);
  return columns != nullptr && !columns->headings.empty();
}

void pair_columns(TensorPair& pair) {
  const Reader reference = pair.reference.open();
  const Reader target = pair.target.open();
  if (!has_headings(reference) || !has_headings(target)) return;
  const Columns& ours = *formats::columns_of(reference);
  const Columns& theirs = *formats::columns_of(target);
  Shape own;
  Shape other;
  for (const auto& [position, partner] : partners_of(ours, theirs)) {
    own.push_back(position);
    other.push_back(partner);
  }
  const bool all_pair = std::ssize(own) == ours.count;
  // A lone column, and those under a remark, have only their position.
  const bool by_position = all_pair ? own == other : ours.count == 1 || ours.may_be_remark || theirs.may_be_remark;
  if (by_position && ours.count == theirs.count) return;
  pair.reference.open = [open = pair.reference.open, own] { return formats::selected_columns(open(), own); };
  pair.target.open = [open = pair.target.open, other] { return formats::selected_columns(open(), other); };
}

}  // namespace

bool may_be_table(const TensorEntry& entry, bool is_alone) {
  const formats::Kind kind = formats::kind_by_name(file_name_of(entry.origin));
  if (kind != formats::Kind::table && !(is_alone && (kind == formats::Kind::json || kind == formats::Kind::other)))
    return false;
  std::error_code not_a_path;
  return std::filesystem::is_regular_file(entry.origin, not_a_path) &&
         (is_alone || formats::may_have_headings(entry.origin));
}

void pair_columns(Pairing& pairing) {
  const bool is_alone = pairing.pairs.size() == 1;
  for (TensorPair& pair : pairing.pairs) {
    try {
      if (may_be_table(pair.reference, is_alone) && may_be_table(pair.target, is_alone)) pair_columns(pair);
    } catch (const Error&) {
      // Measuring the pair reports it.
    }
  }
}

Names headings_of(const Reader& reference, const Reader& target) {
  const Reader& headed = has_headings(reference) ? reference : target;
  return has_headings(headed) ? formats::columns_of(headed)->headings : Names{};
}

std::optional<align_facts::UnpairedColumns> unpaired_columns(const Reader& reference, const Reader& target) {
  const Columns* ours = formats::columns_of(reference);
  const Columns* theirs = formats::columns_of(target);
  align_facts::UnpairedColumns unpaired;
  bool has_any = false;
  for (const auto& [side, own, other] :
       {std::tuple(&unpaired.reference, ours, theirs), {&unpaired.target, theirs, ours}}) {
    if (own == nullptr) continue;
    side->headings = own->unpaired;
    for (const auto& column : own->words) {
      if (other == nullptr || std::ranges::count(other->words, column) == 0) side->of_words.push_back(column.first);
    }
    has_any = has_any || !side->headings.empty() || !side->of_words.empty();
  }
  return has_any ? std::optional(unpaired) : std::nullopt;
}

}  // namespace whydiff
