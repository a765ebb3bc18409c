#include "commands/generate/gguf/conversion.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/progress.h"
#include "exact/summation.h"
#include "findings/facts/generation.h"
#include "ir/edges.h"

namespace whydiff::generation {
namespace {

using namespace generation_facts;

/// Outliers, and an importance matrix, make a trained tensor's error larger than a normal one's, and a row's more so.
constexpr double kBeyondTypical = 3;
constexpr double kBeyondTypicalInRow = 8;
/// In typical errors. Clipping, and a scale of least squares, shrink the values a little.
constexpr double kLargestLegalGain = 0.5;
/// Less is what a converter's own arithmetic leaves.
constexpr double kLeastTypicalError = 1e-4;

/// Keys that bound what the model is used for, or repeat a shape.
constexpr std::string_view kHarmlessKeys[] = {"context_length", "vocab_size", "rope.scaling.finetuned"};

std::string text_of(const ggml::Metadatum& value) {
  if (const auto* truth = std::get_if<bool>(&value)) return *truth ? "true" : "false";
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return std::to_string(*whole);
  if (const auto* number = std::get_if<double>(&value)) return fmt::format("{:.7g}", *number);
  if (const auto* numbers = std::get_if<std::vector<double>>(&value))
    return fmt::format("[{:.7g}]", fmt::join(*numbers, ", "));
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr ? *text : counted(std::get<ggml::TextList>(value).length, "text");
}

Finding conversion_at(const std::string& name, GenerationFact fact) {
  return {.cause = Cause::conversion,
          .tensor = name,
          .wrong_side = WrongSide::target,
          .facts = {std::move(fact)},
          .step = 0};
}

std::vector<Finding> changed_keys(const ggml::Gguf& original, const ggml::Gguf& twin, const KeyTest& matters) {
  const std::string prefix = original.text("general.architecture") + ".";
  NameSet keys;
  for (const ggml::Gguf* file : {&original, &twin}) {
    for (const auto& [key, value] : file->metadata) {
      if (key.starts_with(prefix) && std::ranges::count(kHarmlessKeys, key.substr(prefix.size())) == 0)
        keys.insert(key);
    }
  }
  std::vector<Finding> findings;
  for (const std::string& key : keys) {
    const auto value_in = [&](const ggml::Gguf& file) {
      return file.metadata.contains(key) ? std::optional(text_of(file.metadata.at(key))) : std::nullopt;
    };
    const ChangedKey change{twin.path, value_in(twin), value_in(original)};
    const bool differs = !change.value            ? matters(twin, key, original.metadata.at(key))
                         : !change.original_value ? matters(original, key, twin.metadata.at(key))
                                                  : change.value != change.original_value;
    if (differs) findings.push_back(conversion_at(key, change));
  }
  return findings;
}

struct RowError {
  double signal = 0;
  double noise = 0;
  /// The sum of each value times its error.
  double along = 0;
};

/// `row_in_twin` says which of the twin's rows answers to each of the original's.
std::vector<RowError> row_errors(const ggml::Weight& original, const ggml::Weight& twin,
                                 const std::function<std::int64_t(std::int64_t)>& row_in_twin) {
  const std::int64_t length = original.shape.back();
  std::vector<RowError> rows(element_count(original.shape) / length);
  exact::in_ranges(std::ssize(rows), length, [&](std::int64_t first, std::int64_t last) {
    std::vector<double> ours(length);
    std::vector<double> theirs(length);
    for (std::int64_t row = first; row < last; ++row) {
      original.type->unpack(original.bytes.data() + row * original.type->bytes_for(length), ours);
      twin.type->unpack(twin.bytes.data() + row_in_twin(row) * twin.type->bytes_for(length), theirs);
      rows[row].signal = exact::sum_of_squares(ours, {});
      std::ranges::transform(theirs, ours, theirs.begin(), std::minus());
      rows[row].noise = exact::sum_of_squares(theirs, {});
      rows[row].along = std::transform_reduce(ours.begin(), ours.end(), theirs.begin(), 0.0);
    }
  });
  return rows;
}

RowError total_of(const std::vector<RowError>& rows) {
  RowError total;
  for (const RowError& row : rows)
    total = {total.signal + row.signal, total.noise + row.noise, total.along + row.along};
  return total;
}

double relative(double noise, double signal) {
  return noise == 0 ? 0 : std::isnan(noise) ? HUGE_VAL : std::sqrt(noise / signal);
}

/// Hugging Face turns a head's two halves against each other, and llama.cpp its neighbours.
bool has_other_rotary_order(const ggml::Weight& original, const ggml::Weight& twin, double limit) {
  constexpr std::int64_t kLargestHead = 512;
  const std::int64_t rows = element_count(original.shape) / original.shape.back();
  for (std::int64_t head = 4; head <= kLargestHead && original.name.find(".attn_") != std::string::npos; head += 2) {
    if (rows % head != 0) continue;
    const auto in_halves = [=](std::int64_t row) { return row - row % head + row % 2 * head / 2 + row % head / 2; };
    for (const RowError& total :
         {total_of(row_errors(original, twin, in_halves)), total_of(row_errors(twin, original, in_halves))}) {
      if (relative(total.noise, total.signal) < limit) return true;
    }
  }
  return false;
}

/// A bias of zeros, or factors of one, are the same as none.
bool is_neutral(const ggml::Weight& weight) {
  const double neutral = weight.name.ends_with(".bias") ? 0 : 1;
  return weight.type->plain && std::ranges::all_of(exact::Reals(weight.type->unpacked(weight.bytes)),
                                                   [=](double value) { return value == neutral; });
}

/// At most one of the two is null.
std::optional<ChangedWeight> change_in(const ggml::Weight* ours, const ggml::Weight* twin) {
  if (ours == nullptr || twin == nullptr) {
    const ChangedWeight change{.error = HUGE_VAL, .is_extra = ours == nullptr};
    return is_neutral(ours == nullptr ? *twin : *ours) ? std::nullopt : std::optional(change);
  }
  const ggml::Weight& original = *ours;
  if (element_count(twin->shape) != element_count(original.shape) || twin->shape.back() != original.shape.back())
    return ChangedWeight{.error = HUGE_VAL};
  if (!original.type->is_readable() || !twin->type->is_readable() || original.bytes.size() == 0) return std::nullopt;
  const double typical =
      std::max(std::hypot(original.type->typical_error, twin->type->typical_error), kLeastTypicalError);
  const std::vector<RowError> rows = row_errors(original, *twin, std::identity());
  const RowError total = total_of(rows);
  ChangedWeight change{"", std::string(twin->type->name), relative(total.noise, total.signal), typical};
  if (change.error > kBeyondTypical * typical) return change;
  // Rounding errors point every way, so even a small gain stands out among many values.
  const double gain = total.signal > 0 ? total.along / total.signal : 0;
  const double by_chance = kBeyondTypicalInRow / std::sqrt(static_cast<double>(element_count(original.shape)));
  if (std::abs(gain) > (kLargestLegalGain + by_chance) * typical) {
    change.gain = 1 + gain;
    return change;
  }
  // A block's scale is an f16, which may lose a row that is far smaller than the others.
  const double usual_signal = total.signal / static_cast<double>(rows.size());
  const auto error_of = [&](const RowError& row) { return relative(row.noise, std::max(row.signal, usual_signal)); };
  const auto worst = std::ranges::max_element(rows, {}, error_of);
  std::tie(change.error, change.row) = std::pair(error_of(*worst), worst - rows.begin());
  return change.error > kBeyondTypicalInRow * typical ? std::optional(change) : std::nullopt;
}

/// "attn_q.weight" of "blk.3.attn_q.weight".
std::string kind_of(const std::string& name) {
  return name.starts_with("blk.") ? cut_at('.', name.substr(4)).second : name;
}

}  // namespace

const ggml::Weight* weight_named(const ggml::Gguf& file, const std::string& name) {
  const auto found = std::ranges::find(file.weights, name, &ggml::Weight::name);
  if (found != file.weights.end()) return &*found;
  // Without its own, the last layer uses the embedding.
  return name == "output.weight" ? weight_named(file, "token_embd.weight") : nullptr;
}

std::vector<Finding> find_conversion_faults(const ggml::Gguf& original, const ggml::Gguf& twin,
                                            const KeyTest& matters) {
  std::vector<Finding> findings = changed_keys(original, twin, matters);
  Names names;
  NameSet seen;
  for (const ggml::Gguf* file : {&original, &twin}) {
    for (const ggml::Weight& weight : file->weights) {
      if (seen.insert(weight.name).second) names.push_back(weight.name);
    }
  }
  // A converter's mistake is the same in every layer.
  std::vector<std::pair<std::string, ChangedWeight>> changes;
  for (const std::string& name : names) {
    report_progress("comparing the weights", &name - names.data(), std::ssize(names));
    const ggml::Weight* ours = weight_named(original, name);
    const ggml::Weight* theirs = weight_named(twin, name);
    std::optional<ChangedWeight> change = change_in(ours, theirs);
    if (!change) continue;
    const auto like = std::ranges::find(changes, kind_of(name), [](const auto& known) { return kind_of(known.first); });
    if (like != changes.end()) {
      like->second.others.push_back(name);
      continue;
    }
    change->twin = twin.path;
    change->is_reordered = std::isfinite(change->error) && !change->row && !change->gain &&
                           has_other_rotary_order(*ours, *theirs, kBeyondTypical * change->typical_error);
    changes.emplace_back(name, *change);
  }
  for (const auto& [name, change] : changes) findings.push_back(conversion_at(name, change));
  return findings;
}

}  // namespace whydiff::generation
