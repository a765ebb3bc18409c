#include "formats/ascend_names.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <tuple>

#include "core/error.h"
#include "formats/facts.h"
#include "formats/kind.h"
#include "formats/numbers.h"

namespace whydiff::formats {
namespace {

/// Timestamps count microseconds, and have 16 digits. Seconds have 10.
constexpr std::size_t kLeastTimestampDigits = 10;
/// The task's type, its context and its thread. Later releases add the device.
constexpr std::size_t kFftsFields = 3;
constexpr std::int64_t kFftsTaskType = 4;

std::optional<std::int64_t> pop_number(Names& fields, std::size_t least_digits = 1) {
  const auto number = fields.empty() || fields.back().size() < least_digits ? std::nullopt : shape_from(fields.back());
  if (!number || number->size() != 1) return std::nullopt;
  fields.pop_back();
  return number->front();
}

std::optional<Slot> parse_device_fields(Names fields) {
  Shape after_time;
  while (!fields.empty() && fields.back().size() < kLeastTimestampDigits && after_time.size() <= kFftsFields) {
    const std::optional<std::int64_t> number = pop_number(fields);
    if (!number) return std::nullopt;
    after_time.insert(after_time.begin(), *number);
  }
  const std::optional<std::int64_t> time = pop_number(fields, kLeastTimestampDigits);
  std::optional<std::int64_t> task = time ? pop_number(fields) : std::nullopt;
  if (!time || !task || fields.size() < 2) return std::nullopt;
  // The number before the timestamp was the stream's, if another precedes it.
  while (fields.size() > 2) {
    const std::optional<std::int64_t> earlier = pop_number(fields);
    if (!earlier) break;
    task = earlier;
  }
  Slot slot{"", true, 0, *time, task};
  if (after_time.size() >= kFftsFields && after_time[0] == kFftsTaskType) slot.slice = after_time[2];
  name_operator(slot, joined({fields.begin() + 1, fields.end()}, "."));
  return slot;
}

/// A device file's name followed by `.<input or output>.<n>`, or the reference's `<op>.<n>.<timestamp>`.
std::optional<Slot> parse_converted_name(const std::string& stem) {
  if (std::ranges::count(stem, '.') < 2) return std::nullopt;
  Names fields = split(stem, '.');
  if (const std::optional<std::int64_t> time = pop_number(fields, kLeastTimestampDigits)) {
    const std::optional<std::int64_t> number = pop_number(fields);
    return number ? std::optional(Slot{joined(fields, "."), true, *number, *time}) : std::nullopt;
  }
  const auto kind = std::find_if(fields.rbegin(), fields.rend(), [](auto& f) { return f == "input" || f == "output"; });
  if (kind == fields.rbegin() || kind == fields.rend()) return std::nullopt;
  Names after{*kind.base()};
  const std::optional<std::int64_t> number = pop_number(after);
  std::optional<Slot> slot = parse_device_fields({fields.begin(), kind.base() - 1});
  if (!slot || !number) return std::nullopt;
  slot->is_output = *kind == "output";
  slot->number = *number;
  return slot;
}

/// The reference's script saves what a node reads as `input_<node>`, which could also be a node's own name.
void mark_reference_operands(std::vector<Slot>& slots) {
  constexpr std::string_view kMark = "input_";
  std::set<std::string> ops;
  for (const Slot& slot : slots) ops.insert(slot.op);
  for (Slot& slot : slots) {
    if (slot.task || !slot.op.starts_with(kMark) || !ops.contains(slot.op.substr(kMark.size()))) continue;
    slot.op.erase(0, kMark.size());
    slot.is_output = false;
  }
}

/// Conversion drops the header that says where the slices of a tensor belong.
void refuse_slices(std::vector<Slot>& slots) {
  const auto tensor_of = [](const Slot& slot) { return std::tuple(slot.op, slot.is_output, slot.number); };
  std::map<std::tuple<std::string, bool, std::int64_t>, std::set<std::int64_t>> slices;
  for (const Slot& slot : slots) {
    if (slot.slice) slices[tensor_of(slot)].insert(*slot.slice);
  }
  std::vector<Slot> kept;
  for (Slot& slot : slots) {
    if (slot.slice && (slot.is_part || slices[tensor_of(slot)].size() > 1)) {
      if (!slot.is_output || slot.slice != *slices[tensor_of(slot)].begin()) continue;
      slot.entry = unjoined_slices(slot.entry.origin);
    }
    kept.push_back(std::move(slot));
  }
  slots = std::move(kept);
}

}  // namespace

std::optional<Slot> parse_ascend_device_name(std::string_view file) {
  if (file.empty() || file.back() < '0' || file.back() > '9') return std::nullopt;
  return parse_device_fields(split(file, '.'));
}

void name_operator(Slot& slot, std::string op) {
  constexpr std::string_view kSubgraph = "sgt_graph_";
  constexpr std::string_view kSlice = "_lxslice";
  const auto end_of_number = [&](std::size_t at) {
    return std::min(op.find_first_not_of("0123456789", at), op.size());
  };
  if (const std::size_t at = op.rfind(kSubgraph); at != std::string::npos) {
    const std::size_t end = end_of_number(at + kSubgraph.size());
    if (end > at + kSubgraph.size() && end + 1 < op.size()) op.erase(0, end + 1);
  }
  // Each part of a fused operator has the mark.
  for (std::size_t at = 0; (at = op.find(kSlice, at)) != std::string::npos;) {
    const std::size_t end = end_of_number(at + kSlice.size());
    Names digits{op.substr(at + kSlice.size(), end - at - kSlice.size())};
    const std::optional<std::int64_t> slice = pop_number(digits);
    if (!slice) break;
    slot.slice = slice;
    slot.is_part = true;
    op.erase(at, end - at);
  }
  slot.op = std::move(op);
}

TensorEntry unjoined_slices(const std::string& origin) {
  const Error error(
      "{} is one slice of a tensor, and the others or their places are missing. Give the folder with all of the "
      "device's own files.",
      origin);
  return failing_entry("", origin, error);
}

Part part_of(std::vector<Slot> slots, bool lists_operands) {
  Part part;
  std::ranges::stable_sort(slots, {}, [](const Slot& s) { return std::tie(s.time, s.task, s.is_output, s.number); });
  for (const Slot& slot : slots) {
    if (!slot.is_output) part.clues.operands.push_back({slot.op, slot.number, slot.entry});
  }
  // Weights among the operands would look like an error that has gone.
  if (!lists_operands && std::ranges::any_of(slots, &Slot::is_output)) {
    std::erase_if(slots, std::not_fn(&Slot::is_output));
  }
  TensorSource& source = part.source;
  std::set<std::string> several_outputs;
  source.ordered = true;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (slots[i].is_output && slots[i].number > 0) several_outputs.insert(slots[i].op);
    if (i == 0 || slots[i].op == slots[i - 1].op) continue;
    if (slots[i].time == slots[i - 1].time && slots[i].task == slots[i - 1].task) source.ordered = false;
  }
  std::int64_t position = -1;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const Slot& slot = slots[i];
    TensorEntry& entry = source.entries.emplace_back(slot.entry);
    const bool is_sole = slot.is_output && !several_outputs.contains(slot.op);
    entry.name = is_sole ? slot.op : fmt::format("{}_{}_{}", slot.op, slot.is_output ? "output" : "input", slot.number);
    if (i == 0 || slot.op != slots[i - 1].op || slot.number == 0) ++position;
    // A device writes as it computes. A reference's timestamps only say when a script saved each tensor.
    if (slot.task && source.ordered) entry.index = position;
  }
  return part;
}

void adopt_ascend_names(Part& part, bool lists_operands, Facts& notes) {
  std::vector<Slot> slots;
  std::vector<const TensorEntry*> others;
  for (const TensorEntry& entry : part.source.entries) {
    if (std::optional<Slot> slot = parse_converted_name(entry.name)) {
      slot->entry = entry;
      slots.push_back(std::move(*slot));
    } else {
      others.push_back(&entry);
    }
  }
  if (slots.empty() || slots.size() < others.size()) return;
  mark_reference_operands(slots);
  refuse_slices(slots);
  Part renamed = part_of(std::move(slots), lists_operands);
  if (renamed.source.entries.empty()) return;
  for (const TensorEntry* entry : others) renamed.source.entries.push_back(*entry);
  renamed.source.ordered = renamed.source.ordered && others.empty();
  renamed.source.label = part.source.label;
  renamed.path = part.path;
  part = std::move(renamed);
  notes.emplace_back(FormatFact{format_facts::NamedByOperator{part.source.label}});
}

}  // namespace whydiff::formats
