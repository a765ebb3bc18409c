// One description of each type serves for writing and for reading.

#include "commands/compare/shard_bytes.h"

#include <cstring>
#include <type_traits>

#include "core/ascend_results.h"
#include "core/error.h"
#include "findings/closeup.h"

namespace whydiff {
namespace {

// A field that is added to the type and not here stops the build.
#define WHYDIFF_FIELDS(Type, ...)                      \
  void pass(std::add_lvalue_reference_t<Type> value) { \
    auto& [__VA_ARGS__] = value;                       \
    pass_each(__VA_ARGS__);                            \
  }

class Channel {
 public:
  /// Set for reading.
  std::optional<std::string_view> unread;
  std::string written;
  std::string omitted;

  WHYDIFF_FIELDS(ShardResult, fingerprint, done)

 private:
  WHYDIFF_FIELDS(PartialResults, reports, measured)
  WHYDIFF_FIELDS(AsStored, rows, outlines, unreadable)
  WHYDIFF_FIELDS(Outline, dtype, shape, is_typed, is_coarse)
  WHYDIFF_FIELDS(TensorRow, index, name, node, op_type, role, shape, metrics, problem, meets_requirement, score, ascend)
  WHYDIFF_FIELDS(Metrics, count, finite_count, unequal_count, non_finite_mismatches, cosine, relative_l2, max_abs,
                 mean_abs, rms, max_relative, mean_relative, reference, target, worst, parts)
  WHYDIFF_FIELDS(Part, begin, end, ceiling, is_centred, level, relative_l2, max_abs, peak, worst)
  WHYDIFF_FIELDS(Difference, at, expected, got)
  WHYDIFF_FIELDS(Finding, cause, nodes, tensor, index, passes, wrong_side, confirmed, summary, examples, details,
                 evidence, advice, items, request, facts, gap)
  WHYDIFF_FIELDS(EvidenceItem, key, content)
  WHYDIFF_FIELDS(Identity, label, runtime, version, library, device, precision, asked_precision, placement, arithmetic)
  WHYDIFF_FIELDS(Placement, asked, share, others, fallen_nodes)
  WHYDIFF_FIELDS(UncheckedNode, node, op_type, reason)
  WHYDIFF_FIELDS(SampleResult, name, fails, relative_l2)
  WHYDIFF_FIELDS(Closeup, tensor, shape, maps, reference, target, nodes)
  WHYDIFF_FIELDS(HeatMap, down, across, cells)
  WHYDIFF_FIELDS(NearbyNode, name, op_type, tensor, is_blamed, sources)

  /// A shard's report has none of the sections after the closeup.
  void pass(Report& report) {
    auto& [command, model, reference, target, findings, tensors, unpaired_reference, unpaired_target, healthy_operators,
           unchecked, weakly_checked, target_model, samples, diagnosed_sample, notes, error, headline, closeup,
           reproducer, fix, ascend, soak, doctor, kernel] = report;
    pass_each(command, model, reference, target, findings, tensors, unpaired_reference, unpaired_target,
              healthy_operators, unchecked, weakly_checked, target_model, samples, diagnosed_sample, notes, error,
              headline, closeup);
  }

  template <typename... T>
  void pass_each(T&... values) {
    (pass(values), ...);
  }

  void pass_bytes(void* bytes, std::size_t count) {
    if (!unread) {
      written.append(static_cast<const char*>(bytes), count);
      return;
    }
    if (count > unread->size())
      throw Error("a worker's result is cut short. Install the same whydiff on every machine.");
    std::memcpy(bytes, unread->data(), count);
    unread->remove_prefix(count);
  }

  /// Gives what is read, or else what is written.
  std::size_t pass_number(std::size_t number) {
    pass(number);
    return number;
  }

  template <typename T>
  requires std::is_trivially_copyable_v<T>
  void pass(T& value) { pass_bytes(&value, sizeof value); }

  void pass(Fact& fact) {  // TRANSITIONAL
    const auto* held = fact.as<std::variant<std::string>, std::string>();
    std::string sentence = held != nullptr ? *held : "";
    pass(sentence);
    if (!sentence.empty()) fact = sentence;
  }

  void pass(std::string& text) {
    if (!unread) text = without(std::move(text), omitted);
    text.resize(pass_number(text.size()));
    pass_bytes(text.data(), text.size());
  }

  template <typename T>
  void pass(std::vector<T>& items) {
    items.resize(pass_number(items.size()));
    for (T& item : items) pass(item);
  }

  template <typename T>
  void pass(std::array<std::vector<T>, 2>& sides) {
    pass_each(sides[0], sides[1]);
  }

  template <typename T>
  void pass(std::map<std::size_t, T>& by_run) {
    std::vector<std::size_t> runs;
    runs.reserve(by_run.size());
    for (const auto& entry : by_run) runs.push_back(entry.first);
    pass(runs);
    for (const std::size_t run : runs) pass(by_run[run]);
  }

  template <typename T>
  void pass(std::optional<T>& value) {
    if (pass_number(value.has_value()) != 0) pass(value ? *value : value.emplace());
  }

  template <typename T>
  void pass(std::shared_ptr<const T>& pointer) {
    if (pass_number(pointer != nullptr) == 0) return;
    const auto copy = std::make_shared<T>(pointer ? *pointer : T());
    pass(*copy);
    pointer = copy;
  }

  template <typename... T>
  void pass(std::variant<T...>& value) {
    const std::size_t index = pass_number(value.index());
    if (unread) value = std::array<std::variant<T...>, sizeof...(T)>{T()...}.at(index);
    std::visit([this](auto& alternative) { this->pass(alternative); }, value);
  }
};

#undef WHYDIFF_FIELDS

}  // namespace

std::string without(std::string text, const std::string& omitted) {
  for (std::size_t at = 0; (at = text.find(omitted, at)) != std::string::npos;) text.erase(at, omitted.size());
  return text;
}

std::string to_bytes(ShardResult result, const std::string& omitted) {
  Channel channel{.omitted = omitted};
  channel.pass(result);
  return std::move(channel.written);
}

ShardResult from_bytes(std::string_view bytes) {
  ShardResult result;
  Channel{.unread = bytes}.pass(result);
  return result;
}

}  // namespace whydiff
