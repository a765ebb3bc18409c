#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/tree.h"

// How Ascend's device and tools name their files.
namespace whydiff::formats {

/// One tensor of one run of an operator.
struct Slot {
  std::string op;
  bool is_output = true;
  std::int64_t number = 0;
  std::int64_t time = 0;
  /// Only a device gives its tasks numbers.
  std::optional<std::int64_t> task;
  /// FFTS+ may divide an operator among threads, each of which writes a file.
  std::optional<std::int64_t> slice;
  /// Whether the compiler divided it, so that even a lone file is only a part.
  bool is_part = false;
  TensorEntry entry;
};

/// `<type>.<op>.<task>[.<stream>].<timestamp>`, and for FFTS+ then `.<task type>.<context>.<thread>[.<device>]`.
std::optional<Slot> parse_ascend_device_name(std::string_view file);

/// Gives the slot that operator, without what FFTS+ adds to the name for its subgraph and its slice.
void name_operator(Slot& slot, std::string op);

/// Stands for a tensor whose slices cannot be joined.
TensorEntry unjoined_slices(const std::string& origin);

/// Lists the outputs in the order in which they were written, and keeps the inputs as operands. With
/// `lists_operands`, or if there are no outputs, those are listed too.
Part part_of(std::vector<Slot> slots, bool lists_operands);

/// If the entries are named as Ascend's tools name npy or raw files, calls them after their operators instead, and
/// orders them.
void adopt_ascend_names(Part& part, bool lists_operands, Facts& notes);

}  // namespace whydiff::formats
