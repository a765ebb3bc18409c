#include "host/staged_model.h"

#include <algorithm>

namespace whydiff::worker {
namespace {

using Owners = std::vector<ledger::Fault::Source>;

bool is_lone(const HostTensor& tensor) {
  return std::ranges::all_of(tensor.record.shape, [](std::int64_t extent) { return extent == 1; });
}

/// The same output of the other samples, or else any output of any model.
Owners owners_of(const std::vector<StagedModel>& models, int model, int output, const HostTensor& got,
                 decltype(is_same) matches) {
  Owners near;
  Owners far;
  for (int m = 0; m < std::ssize(models); ++m) {
    for (int s = 0; s < std::ssize(models[m].samples); ++s) {
      const StagedModel::Sample& sample = models[m].samples[s];
      for (int o = 0; o < std::ssize(sample.allowances); ++o) {
        const bool is_near = m == model && o == output;
        // A constant or a lone value equals some other output too easily.
        if (!is_near && (!sample.allowances[o].varies || is_lone(got))) continue;
        if (matches(sample.expectation(o), got)) (is_near ? near : far).push_back({m, s, o});
      }
    }
  }
  return near.empty() ? far : near;
}

template <typename T>
std::vector<T> read_array(const TensorRecord& record) {
  std::vector<T> items(record.bytes / sizeof(T));
  read_tensor(record, items.data());
  return items;
}

RequestMaker requests_for(Runtime& runtime, const Message& request) {
  return runtime.requests(request.names,
                          setting(request, "asynchronous").empty() ? Use::synchronous : Use::asynchronous);
}

/// Hands each inference to a request of the model that was loaded for its shapes.
class ShapedRequest final : public Request {
 public:
  explicit ShapedRequest(const ShapedModels& models) {
    for (const auto& [shapes, make_request] : models) requests_[shapes] = make_request();
  }

  void run(const std::vector<HostTensor>& inputs, const std::function<void()>& started) override {
    ShapedModels::key_type shapes(inputs.size());
    std::ranges::transform(inputs, shapes.begin(), [](const HostTensor& input) { return input.record.shape; });
    last_ = requests_.at(shapes).get();
    last_->run(inputs, started);
  }
  std::vector<HostTensor> outputs() override { return last_->outputs(); }
  void drop_outputs() override {
    if (last_ != nullptr) last_->drop_outputs();
  }

 private:
  std::map<ShapedModels::key_type, std::unique_ptr<Request>> requests_;
  Request* last_ = nullptr;
};

}  // namespace

TensorSet::TensorSet(const std::vector<TensorRecord>& records) {
  std::int64_t bytes = 0;
  for (const TensorRecord& record : records) {
    tensors_.push_back({record});
    bytes += protocol::aligned(record.bytes);
  }
  // One more, so that an empty tensor has an address too.
  memory_.resize(bytes / protocol::kAlignment + 1);
  point_at_memory();
  for (const auto& [record, data] : tensors_) read_tensor(record, data);
}

void TensorSet::assign(const TensorSet& other) {
  tensors_ = other.tensors_;
  memory_ = other.memory_;
  point_at_memory();
}

void TensorSet::point_at_memory() {
  Block* next = memory_.data();
  for (auto& [record, data] : tensors_) {
    data = next;
    next += protocol::aligned(record.bytes) / protocol::kAlignment;
  }
}

void keep(Runtime& runtime, const Message& request, ShapedModels& kept) {
  ShapedModels::key_type shapes(request.tensors.size());
  std::ranges::transform(request.tensors, shapes.begin(), &TensorRecord::shape);
  kept[shapes] = requests_for(runtime, request);
}

StagedModel stage(Runtime& runtime, const Message& request, ShapedModels kept) {
  StagedModel model;
  if (kept.empty()) {
    model.make_request = requests_for(runtime, request);
  } else {
    model.make_request = [models = std::move(kept)] { return std::make_unique<ShapedRequest>(models); };
  }
  auto next = request.tensors.begin();
  const auto take = [&](std::ptrdiff_t count) {
    next += count;
    return TensorSet({next - count, next});
  };
  const int inputs = std::stoi(setting(request, "inputs"));
  model.samples.resize(std::stoi(setting(request, "samples")));
  for (StagedModel::Sample& sample : model.samples) {
    sample.allowances = read_array<ledger::Allowance>(*next++);
    sample.inputs = take(inputs);
    sample.expected = take(std::ssize(sample.allowances));
    while (sample.limits.size() < sample.allowances.size()) sample.limits.push_back(read_array<ledger::Limit>(*next++));
  }
  return model;
}

std::optional<Judgement> judge(const std::vector<StagedModel>& models, int model, int sample, int output,
                               const HostTensor& got) {
  using ledger::Flaw;
  const Expectation expected = models[model].samples[sample].expectation(output);
  if (is_same(expected, got)) return std::nullopt;
  const bool is_rounded = is_rounding(expected, got);
  if (!is_rounded && is_poisoned(got)) return Judgement{Flaw::unwritten};
  // Where outputs are alike, another sample's may lie within rounding of this one's.
  Owners owners = owners_of(models, model, output, got, is_same);
  if (is_rounded) {
    std::erase_if(owners, [&](const ledger::Fault::Source& owner) {
      return owner.model != model || owner.output != output ||
             is_confusable(expected, models[model].samples[owner.sample].expected.tensors()[output]);
    });
    if (owners.empty()) return std::nullopt;
  }
  if (!owners.empty()) return Judgement{Flaw::foreign, owners};
  if (looks_unwritten(expected, got)) return Judgement{Flaw::unwritten};
  owners = owners_of(models, model, output, got, is_rounding);
  // A lone value is near some sample's by chance.
  if (owners.empty() || is_lone(got)) return Judgement{Flaw::corrupt};
  return Judgement{Flaw::foreign, owners};
}

}  // namespace whydiff::worker
