#include "formats/ascend_dump.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/error.h"
#include "formats/arrangement.h"
#include "formats/bounds.h"
#include "formats/facts.h"
#include "formats/numbers.h"
#include "formats/raw_array.h"
#include "formats/wire.h"

namespace whydiff::formats {
namespace {

constexpr std::int64_t kLengthBytes = 8;
/// Timestamps count microseconds, and have 16 digits. Seconds have 10.
constexpr std::size_t kLeastTimestampDigits = 10;

/// One tensor of one run of an operator.
struct Slot {
  std::string op;
  bool is_output = true;
  std::int64_t number = 0;
  std::int64_t time = 0;
  /// Only a device gives its tasks numbers.
  std::optional<std::int64_t> task;
  TensorEntry entry;
};

std::optional<std::int64_t> pop_number(Names& fields, std::size_t least_digits = 1) {
  const auto number = fields.empty() || fields.back().size() < least_digits ? std::nullopt : shape_from(fields.back());
  if (!number || number->size() != 1) return std::nullopt;
  fields.pop_back();
  return number->front();
}

std::optional<Slot> parse_device_name(Names fields) {
  const std::optional<std::int64_t> time = pop_number(fields, kLeastTimestampDigits);
  std::optional<std::int64_t> task = time ? pop_number(fields) : std::nullopt;
  if (!time || !task || fields.size() < 2) return std::nullopt;
  // The number before the timestamp was the stream's, if another precedes it.
  while (fields.size() > 2) {
    const std::optional<std::int64_t> earlier = pop_number(fields);
    if (!earlier) break;
    task = earlier;
  }
  return Slot{joined({fields.begin() + 1, fields.end()}, "."), true, 0, *time, task};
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
  std::optional<Slot> slot = parse_device_name({fields.begin(), kind.base() - 1});
  if (!slot || !number) return std::nullopt;
  slot->is_output = *kind == "output";
  slot->number = *number;
  return slot;
}

/// What a device file's header says of one tensor.
struct Description {
  std::uint64_t type = 0;
  std::uint64_t format = 0;
  std::uint64_t size = 0;
  Shape shape;
  Shape original_shape;
  std::string original_op;
  std::int64_t original_number = 0;
};

Description describe(std::string_view message, bool is_output, const std::string& path) {
  const auto read_shape = [&](const Field& outer, Shape& shape) {
    for_each_field(outer.bytes, path, [&](const Field& field) {
      if (field.number == 1) for_each_varint(field, path, [&](std::uint64_t extent) { add_axis(shape, extent, path); });
    });
  };
  Description result;
  for_each_field(message, path, [&](const Field& field) {
    if (field.number == 1) result.type = field.value;
    if (field.number == 2) result.format = field.value;
    if (field.number == 3) read_shape(field, result.shape);
    if (field.number == (is_output ? 6 : 5)) result.size = field.value;
    if (field.number == (is_output ? 7 : 6)) read_shape(field, result.original_shape);
    if (field.number != 4 || !is_output) return;
    for_each_field(field.bytes, path, [&](const Field& inner) {
      if (inner.number == 1) result.original_op = inner.bytes;
      if (inner.number == 2) result.original_number = static_cast<std::uint32_t>(inner.value);
    });
  });
  return result;
}

std::optional<Arrangement> arrangement_of(const Description& tensor, const std::string& origin) {
  static const std::map<std::uint64_t, Layout> kFormats{
      {1, Layout::channels_last}, {3, Layout::blocked}, {29, Layout::fractal_nz}};
  const auto format = kFormats.find(tensor.format);
  if (format == kFormats.end() || tensor.original_shape.empty() || tensor.original_shape == tensor.shape) return {};
  // A dynamic model leaves negative extents in its original shapes.
  if (std::ranges::min(tensor.original_shape) < 0) return {};
  for (const Shape& shape : {tensor.shape, tensor.original_shape}) data_bytes({DType::u8, shape}, origin);
  for (const Arrangement& arrangement : arrangements(tensor.shape, tensor.original_shape)) {
    if (arrangement.layout == format->second) return arrangement;
  }
  return {};
}

Reader open_tensor(const Description& tensor, const std::string& path, std::uint64_t offset,
                   const std::string& origin) {
  static const std::map<std::uint64_t, DType> kTypes{
      {1, DType::f32},  {2, DType::f16},      {3, DType::i8},   {4, DType::u8},  {5, DType::i16},
      {6, DType::u16},  {7, DType::i32},      {8, DType::i64},  {9, DType::u32}, {10, DType::u64},
      {12, DType::f64}, {11, DType::boolean}, {27, DType::bf16}};
  if (!kTypes.contains(tensor.type)) {
    throw Error("{} has Ascend's element type {}, which whydiff does not read. Convert it to npy.", origin,
                tensor.type);
  }
  File file = File::open(path);
  if (offset + tensor.size > static_cast<std::uint64_t>(file.size())) {
    throw Error("{} is truncated. Copy or write the file again.", origin);
  }
  RawArray array{kTypes.at(tensor.type), tensor.shape, static_cast<std::int64_t>(offset)};
  if (array.shape.empty() && tensor.size == 0) array.shape = {0};
  // A buffer may be longer than its tensor, for alignment.
  if (static_cast<std::uint64_t>(data_bytes(array, origin)) > tensor.size) {
    throw Error("{} is damaged: it has too few bytes for {} {}. Dump it again.", origin, name_of(array.dtype),
                shape_text(array.shape));
  }
  return open_raw(bytes_of(std::move(file)), array);
}

std::vector<Slot> slots_in(const std::string& path, const Slot& named, std::map<Layout, Names>& converted) {
  const MappedFile file(path);
  const std::uint64_t length = little_endian(file.text().substr(0, kLengthBytes));
  if (length > kMaxAscendHeaderBytes) {
    throw Error("{} claims a header above the limit of {}, so it is damaged or no Ascend dump. Dump it again.", path,
                counted(kMaxAscendHeaderBytes, "byte"));
  }
  std::uint64_t offset = kLengthBytes + length;
  if (offset > file.text().size()) throw Error("{} is truncated. Copy or write it again.", path);
  std::string op = named.op;
  std::vector<Description> inputs;
  std::vector<Description> outputs;
  for_each_field(file.text().substr(kLengthBytes, length), path, [&](const Field& field) {
    if (field.number == 3) outputs.push_back(describe(field.bytes, true, path));
    if (field.number == 4) inputs.push_back(describe(field.bytes, false, path));
    if (field.number == 6 && !field.bytes.empty()) op = field.bytes;
    if (inputs.size() + outputs.size() > kMaxAscendTensors) throw Error("{} is damaged. Dump it again.", path);
  });
  if (inputs.empty() && outputs.empty()) throw Error("{} holds no tensors. Dump it again.", path);

  std::vector<Slot> slots;
  for (const auto* tensors : {&inputs, &outputs}) {
    for (const Description& tensor : *tensors) {
      Slot slot{op, tensors == &outputs, &tensor - tensors->data(), named.time, named.task};
      const std::string origin = fmt::format("{} {} in {}", slot.is_output ? "output" : "input", slot.number, path);
      // A fused operator's output goes by the operator that it stands for.
      if (!tensor.original_op.empty())
        std::tie(slot.op, slot.number) = std::tie(tensor.original_op, tensor.original_number);
      const std::optional<Arrangement> arrangement = arrangement_of(tensor, origin);
      if (arrangement && slot.is_output) converted[arrangement->layout].push_back(slot.op);
      if (tensor.size > std::uint64_t{1} << 48) throw Error("{} has an impossible size. Dump it again.", origin);
      slot.entry = {"", origin, [=] {
                      const Reader buffer = open_tensor(tensor, path, offset, origin);
                      return arrangement ? arrangement->apply(buffer) : buffer;
                    }};
      offset += tensor.size;
      slots.push_back(std::move(slot));
    }
  }
  return slots;
}

/// An operator's inputs repeat earlier outputs, and weights among them would look like an error that has gone.
void fill(TensorSource& source, std::vector<Slot> slots, bool operands) {
  if (!operands && std::ranges::any_of(slots, &Slot::is_output)) std::erase_if(slots, std::not_fn(&Slot::is_output));
  std::ranges::stable_sort(slots, {}, [](const Slot& s) { return std::tie(s.time, s.task, s.is_output, s.number); });
  std::set<std::string> several_outputs;
  source.ordered = true;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (slots[i].is_output && slots[i].number > 0) several_outputs.insert(slots[i].op);
    if (i == 0 || slots[i].op == slots[i - 1].op) continue;
    if (slots[i].time == slots[i - 1].time && slots[i].task == slots[i - 1].task) source.ordered = false;
  }
  source.entries.clear();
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
}

}  // namespace

bool is_ascend_device_name(std::string_view file) {
  return !file.empty() && file.back() >= '0' && file.back() <= '9' && parse_device_name(split(file, '.'));
}

TensorSource open_ascend_files(const Names& paths, bool operands, Facts& notes) {
  std::vector<Slot> slots;
  std::map<Layout, Names> converted;
  for (const std::string& path : paths) {
    const std::string file = path.substr(path.rfind('/') + 1);
    Slot named = parse_device_name(split(file, '.')).value_or(Slot{file});
    try {
      for (Slot& slot : slots_in(path, named, converted)) slots.push_back(std::move(slot));
    } catch (const Error& error) {
      named.entry = {"", path, [error]() -> Reader { throw Error("{}", error.what()); }};
      slots.push_back(std::move(named));
    }
  }
  for (const auto& [layout, names] : converted) {
    notes.emplace_back(FormatFact{format_facts::LayoutUndone{layout, names}});
  }
  TensorSource source;
  fill(source, std::move(slots), operands);
  return source;
}

void adopt_ascend_names(TensorSource& source, bool operands, Facts& notes) {
  std::vector<Slot> slots;
  std::vector<const TensorEntry*> others;
  for (const TensorEntry& entry : source.entries) {
    if (std::optional<Slot> slot = parse_converted_name(entry.name)) {
      slot->entry = entry;
      slots.push_back(std::move(*slot));
    } else {
      others.push_back(&entry);
    }
  }
  if (slots.empty() || slots.size() < others.size()) return;
  TensorSource renamed{source.label};
  fill(renamed, std::move(slots), operands);
  for (const TensorEntry* entry : others) renamed.entries.push_back(*entry);
  renamed.ordered = renamed.ordered && others.empty();
  source = std::move(renamed);
  notes.emplace_back(FormatFact{format_facts::NamedByOperator{source.label}});
}

}  // namespace whydiff::formats
