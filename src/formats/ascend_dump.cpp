#include "formats/ascend_dump.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "core/error.h"
#include "formats/ascend_header.h"
#include "formats/ascend_names.h"
#include "formats/facts.h"
#include "formats/kind.h"
#include "formats/long_names.h"

namespace whydiff::formats {
namespace {

struct DeviceFile {
  std::string path;
  Slot named;
  AscendHeader header;
};

/// The files of one run of an operator: one, or one for each slice.
using Slices = std::vector<DeviceFile>;

class Lister {
 public:
  void add(Slices files) {
    std::ranges::sort(files, {}, [](const DeviceFile& file) { return file.named.slice; });
    const DeviceFile& first = files[0];
    const std::optional<Slicing>& slicing = first.header.slicing;
    const bool is_sliced = files.size() > 1 || (slicing ? slicing->count > 1 : first.named.is_part);
    for (std::size_t i = 0; i < first.header.inputs.size() && !is_sliced; ++i) {
      add_whole(first, false, i);
    }
    for (std::size_t i = 0; i < first.header.outputs.size(); ++i) {
      is_sliced ? add_sliced(files, i) : add_whole(first, true, i);
    }
  }

  void add_unreadable(Slot named, const std::string& path, const Error& error) {
    named.entry = failing_entry("", path, error);
    slots_.push_back(std::move(named));
  }

  Part finish(bool lists_operands, Facts& notes) {
    for (const auto& [layout, names] : converted_) {
      notes.emplace_back(FormatFact{format_facts::LayoutUndone{layout, names}});
    }
    return part_of(std::move(slots_), lists_operands);
  }

 private:
  Slot& new_slot(const DeviceFile& file, const AscendTensor& tensor, bool is_output, std::size_t number) {
    Slot& slot = slots_.emplace_back(file.named);
    slot.is_output = is_output;
    slot.number = static_cast<std::int64_t>(number);
    // A fused operator's output goes by the operator that it stands for.
    if (!tensor.original_op.empty())
      std::tie(slot.op, slot.number) = std::tie(tensor.original_op, tensor.original_number);
    return slot;
  }

  void give_entry(Slot& slot, const AscendTensor& tensor, const std::function<Reader()>& open) {
    try {
      const std::optional<Arrangement> arrangement = arrangement_of(tensor);
      if (arrangement && slot.is_output) converted_[arrangement->layout].push_back(slot.op);
      slot.entry = {"", tensor.origin, [=] { return arrangement ? arrangement->apply(open()) : open(); }};
    } catch (const Error& error) {
      slot.entry = failing_entry("", tensor.origin, error);
    }
  }

  void add_whole(const DeviceFile& file, bool is_output, std::size_t number) {
    const AscendTensor& tensor = (is_output ? file.header.outputs : file.header.inputs)[number];
    give_entry(new_slot(file, tensor, is_output, number), tensor,
               [tensor, path = file.path] { return open_ascend_tensor(tensor, path); });
  }

  void add_sliced(const Slices& files, std::size_t number) {
    const std::optional<Slicing>& slicing = files[0].header.slicing;
    AscendTensor whole = files[0].header.outputs[number];
    const auto is_one = [](std::int64_t pieces) { return pieces == 1; };
    const Shape cut = slicing && number < slicing->cuts.size() ? slicing->cuts[number] : Shape{};
    // Every slice holds all of an output that is not cut.
    if (slicing && std::ranges::all_of(cut, is_one)) return add_whole(files[0], true, number);
    Slot& slot = new_slot(files[0], whole, true, number);
    slot.entry = unjoined_slices(whole.origin);
    if (!slicing || slicing->count != std::ssize(files) || std::ranges::count(cut, 1) + 1 != std::ssize(cut)) return;

    const auto axis = static_cast<std::size_t>(std::ranges::find_if_not(cut, is_one) - cut.begin());
    std::vector<std::pair<AscendTensor, std::string>> pieces;
    for (std::size_t i = 0; i < files.size(); ++i) {
      if (number >= files[i].header.outputs.size()) return;
      AscendTensor piece = files[i].header.outputs[number];
      if (i < slicing->shapes.size() && number < slicing->shapes[i].size()) piece.shape = slicing->shapes[i][number];
      if (piece.shape.size() != cut.size() || piece.type != whole.type) return;
      // No extent is above the bytes that hold it, which keeps their sum in range.
      if (static_cast<std::uint64_t>(piece.shape[axis]) > piece.size) return;
      if (i == 0) (whole.shape = piece.shape)[axis] = 0;
      Shape others = piece.shape;
      others[axis] = whole.shape[axis];
      if (others != whole.shape) return;
      whole.shape[axis] += piece.shape[axis];
      pieces.emplace_back(std::move(piece), files[i].path);
    }
    give_entry(slot, whole, [pieces, axis] {
      std::vector<Reader> readers;
      readers.reserve(pieces.size());
      for (const auto& [piece, path] : pieces) readers.push_back(open_ascend_tensor(piece, path));
      return concatenated(std::move(readers), axis);
    });
  }

  std::vector<Slot> slots_;
  std::map<Layout, Names> converted_;
};

/// An operator that ran twice has each of its slices twice.
std::vector<Slices> gather_slices(std::vector<DeviceFile> files) {
  std::ranges::stable_sort(files, {}, [](const DeviceFile& file) { return file.named.time; });
  std::vector<Slices> runs;
  std::map<std::pair<std::string, std::int64_t>, std::size_t> repeats;
  std::map<std::pair<std::string, std::size_t>, std::size_t> places;
  for (DeviceFile& file : files) {
    std::size_t place = runs.size();
    if (const Slot& named = file.named; named.slice) {
      place = places.try_emplace({named.op, repeats[{named.op, *named.slice}]++}, place).first->second;
    }
    if (place == runs.size()) runs.emplace_back();
    runs[place].push_back(std::move(file));
  }
  return runs;
}

}  // namespace

Part open_ascend_files(const Names& paths, bool lists_operands, Facts& notes) {
  Lister lister;
  LongNames long_names;
  std::vector<DeviceFile> files;
  for (const std::string& path : paths) {
    const std::string file = long_names.of(path);
    const std::optional<Slot> parsed = parse_ascend_device_name(file);
    Slot named = parsed.value_or(Slot{.op = file, .task = 0});
    try {
      AscendHeader header = read_ascend_header(path);
      if (!header.op.empty()) name_operator(named, header.op);
      if (!parsed) named.time = header.time;
      files.push_back({path, named, std::move(header)});
    } catch (const Error& error) {
      lister.add_unreadable(named, path, error);
    }
  }
  for (Slices& slices : gather_slices(std::move(files))) lister.add(std::move(slices));
  Part part = lister.finish(lists_operands, notes);
  if (part.source.entries.empty()) throw Error("{} holds only slices of inputs. Dump the outputs too.", paths[0]);
  return part;
}

}  // namespace whydiff::formats
