#include "ir/ggml/importer.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "core/error.h"
#include "ir/ggml/signatures.h"

namespace whydiff::ggml {
namespace {

constexpr std::size_t kAxes = 4;
constexpr const char* kDomain = "ggml";
/// llama.cpp's name for the logits.
constexpr std::string_view kLogits = "result_output";

/// Where a tensor lies in its owner, counted in elements.
struct Region {
  Shape shape;
  Shape strides;
  std::int64_t first = 0;

  bool covers(std::int64_t count) const {
    std::int64_t stride = 1;
    for (std::size_t axis = kAxes; axis-- > 0; stride *= shape[axis]) {
      if (shape[axis] != 1 && strides[axis] != stride) return false;
    }
    return first == 0 && stride == count;
  }
  std::map<std::string, Attribute> attributes() const {
    return {{"shape", shape}, {"strides", strides}, {"offset", first}};
  }
};

Region values_region(const Record& record) {
  const auto in_values = [&](std::int64_t bytes) { return bytes / record.type->bytes * record.type->block; };
  Region region{record.shape, record.strides, in_values(record.offset)};
  std::ranges::transform(region.strides, region.strides.begin(), in_values);
  if (record.type->block > 1) region.strides.back() = 1;
  return region;
}

Region bytes_region(const Record& record) {
  Region region{record.shape, record.strides, record.offset};
  region.shape.back() = record.type->bytes_for(record.shape.back());
  region.strides.back() = 1;
  return region;
}

Tensor retyped(const Tensor& bytes, DType type, Shape shape) {
  return {type, std::move(shape), {std::make_shared<Tensor>(bytes), bytes.data()}};
}

/// Of a record that has data. Blocks are unpacked to f32.
Tensor values_of(const Record& record) {
  const Type& type = *record.type;
  if (!type.is_readable())
    throw Error("llama.cpp holds \"{}\" as {}, which whydiff cannot read.", record.name, type.name);
  const Tensor& data = record.data.value();
  const Tensor memory =
      type.plain ? retyped(data, *type.plain, {data.size() / type.bytes}) : converted(type.unpacked(data), DType::f32);
  Region region = values_region(record);
  region.first = 0;
  if (region.covers(memory.size())) return memory.reshaped(record.shape);
  Tensor values = Tensor::uninitialized(memory.dtype(), record.shape);
  const std::size_t width = size_of(memory.dtype());
  for (std::int64_t i = 0; i < values.size(); ++i) {
    std::int64_t place = 0;
    for (std::int64_t axis = kAxes, rest = i; axis-- > 0; rest /= region.shape[axis])
      place += rest % region.shape[axis] * region.strides[axis];
    if (place < 0 || place >= memory.size()) throw Error("llama.cpp's \"{}\" reaches outside its memory.", record.name);
    std::memcpy(values.writable_data() + i * width, memory.data() + place * width, width);
  }
  return values;
}

class Importer {
 public:
  Importer(const std::vector<Record>& records, const Gguf& file) : records_(records) {
    run_.model = {file.path, ModelFormat::ggml};
    for (const Weight& weight : file.weights) weights_[weight.name] = &weight;
  }

  ImportedRun import() {
    std::string output;
    for (std::size_t position = 0; position < records_.size(); ++position) {
      if (records_[position].operation.empty()) continue;
      const std::string result = add_kernel(position);
      if (output != kLogits) output = result;
    }
    if (output.empty()) throw Error("llama.cpp showed no node of its graph.");
    run_.model.graph.outputs = {{output}};
    return std::move(run_);
  }

 private:
  /// The graph's tensor that has what some memory holds now.
  struct Held {
    std::string name;
    Shape shape;
  };

  /// ggml gives one name to several tensors.
  std::string unique(const std::string& name) {
    std::string free = name;
    for (int number = 2; !taken_.insert(free).second; ++number) free = fmt::format("{} #{}", name, number);
    return free;
  }

  std::string add_node(const std::string& name, const std::string& operation, Names inputs,
                       std::map<std::string, Attribute> attributes) {
    std::string result = unique(name);
    run_.model.graph.nodes.push_back(
        {result, operation, kDomain, std::move(inputs), {result}, {}, std::move(attributes), {name}});
    return result;
  }

  std::string view(const Held& whole, const Region& region, const std::string& name) {
    if (region.shape == whole.shape && region.covers(element_count(whole.shape))) return whole.name;
    std::string& known = views_[{whole.name, region.shape, region.strides, region.first}];
    if (known.empty()) known = add_node(name, "VIEW", {whole.name}, region.attributes());
    return known;
  }

  const Held& held_by(std::size_t owner) {
    if (const auto known = held_.find(owner); known != held_.end()) return known->second;
    const Record& record = records_[owner];
    const std::string name = unique(record.name);
    const Tensor& values = run_.inputs[name] = values_of(record);
    run_.model.graph.inputs.push_back({name, values.dtype()});
    return held_[owner] = {name, record.shape};
  }

  /// The tensor that the scheduler copied, if only one can be meant. Otherwise the copy counts as an input.
  std::size_t original_of(std::size_t position) const {
    const Record& copy = records_[position];
    if (copy.copied_from.empty() || !copy.data) return position;
    std::vector<std::size_t> candidates;
    for (std::size_t i = position; i-- > 0;) {
      const Record& other = records_[i];
      if (other.name != copy.copied_from || other.type != copy.type || other.shape != copy.shape) continue;
      if (other.data && identical(*other.data, *copy.data)) return i;
      candidates.push_back(i);
    }
    return candidates.size() == 1 ? candidates[0] : position;
  }

  /// Rows of floats also stay bytes where the node takes those, so that nothing widens a whole matrix.
  std::string weight_operand(const Record& record, const Record& owner, bool takes_bytes) {
    const auto found = weights_.find(owner.copied_from.empty() ? owner.name : owner.copied_from);
    if (found == weights_.end() || found->second->type != record.type)
      throw Error("llama.cpp's weight \"{}\" is not the one in {}.", owner.name, run_.model.path);
    const Weight& weight = *found->second;
    const std::optional<DType> plain = weight.type->plain;
    const bool is_packed = !plain || (takes_bytes && is_float(*plain) && record.strides.back() == weight.type->bytes);
    Held& held = constants_[{&weight, is_packed}];
    if (held.name.empty()) {
      held = {unique(weight.name), is_packed ? weight.bytes.shape() : weight.shape};
      held.shape.insert(held.shape.begin(), kAxes - held.shape.size(), 1);
      run_.model.graph.initializers[held.name] = retyped(weight.bytes, is_packed ? DType::u8 : *plain, held.shape);
    }
    return view(held, is_packed ? bytes_region(record) : values_region(record), record.name);
  }

  std::string operand(std::size_t position, bool takes_bytes) {
    position = original_of(position);
    const Record& record = records_[position];
    const std::size_t owner = record.owner.value_or(position);
    if (!records_[owner].data) return weight_operand(record, records_[owner], takes_bytes);
    if (owner == position && held_by(owner).shape == record.shape && !records_[owner].copied_from.empty())
      return held_by(owner).name;
    return view(held_by(owner), values_region(record), record.name);
  }

  std::string add_kernel(std::size_t position) {
    const Record& record = records_[position];
    const Signature& signature = signature_of(record.operation);
    const std::vector<std::optional<std::size_t>> operands = operands_of(records_, position);
    Names inputs;
    std::map<std::string, Attribute> attributes = attributes_of(record);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      inputs.push_back(operands[i] ? operand(*operands[i], i == signature.weights) : "");
      if (operands[i] && i == signature.weights)
        attributes[kWeightsType] = std::string(records_[*operands[i]].type->name);
    }
    std::string result = add_node(record.name, record.operation, std::move(inputs), std::move(attributes));
    run_.results[result] = values_of(record);
    run_.kernels[result] = position;

    const Region region = values_region(record);
    const std::size_t owner = record.owner.value_or(position);
    if (!record.owner || region.covers(element_count(records_[owner].shape))) {
      held_[owner] = {result, record.shape};
    } else {
      const Held before = held_by(owner);
      held_[owner].name = add_node(records_[owner].name, "PASTE", {before.name, result}, region.attributes());
    }
    return result;
  }

  const std::vector<Record>& records_;
  std::map<std::string, const Weight*> weights_;
  ImportedRun run_;
  std::set<std::string> taken_;
  /// By the position of the owner.
  std::map<std::size_t, Held> held_;
  std::map<std::pair<const Weight*, bool>, Held> constants_;
  std::map<std::tuple<std::string, Shape, Shape, std::int64_t>, std::string> views_;
};

}  // namespace

ImportedRun import_run(const std::vector<Record>& records, const Gguf& file) {
  return Importer(records, file).import();
}

std::vector<std::optional<std::size_t>> operands_of(const std::vector<Record>& records, std::size_t kernel) {
  std::vector<std::optional<std::size_t>> operands = records[kernel].sources;
  operands.resize(std::max(operands.size(), kAxes));
  switch (signature_of(records[kernel].operation).order) {
    case Order::as_given: break;
    case Order::activations_first: std::swap(operands[0], operands[1]); break;
    case Order::without_destination: operands[1].reset(); break;
    // As an operand, the kernel's own tensor is what that memory holds before it.
    case Order::with_destination: operands[2] = kernel; break;
  }
  while (!operands.empty() && !operands.back()) operands.pop_back();
  return operands;
}

}  // namespace whydiff::ggml
