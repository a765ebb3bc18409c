// cereal writes the format, and Boost.PFR finds the fields of each struct, so a new field or kind needs nothing here.
// GCC 12 crashes here on a field that is a std::array of containers, unless it is initialised with {}.

#include "commands/compare/shard_bytes.h"

#include <boost/pfr/core.hpp>
#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/chrono.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>
#include <stdexcept>
#include <type_traits>

#include "align/facts.h"
#include "core/ascend_results.h"
#include "core/error.h"
#include "findings/closeup.h"
#include "findings/facts/cause.h"
#include "findings/facts/compare.h"
#include "findings/facts/judge.h"
#include "findings/facts/onset.h"
#include "findings/facts/reproducer.h"
#include "findings/facts/twin.h"
#include "formats/facts.h"
#include "inputs/facts.h"
#include "platform/facts.h"
#include "replay/facts.h"
#include "runtime/facts.h"

namespace whydiff {
namespace {

/// A fact of any family that `compare` can produce, or an empty one.
using CarriedFact = std::variant<std::monostate,
                                 std::variant<std::string>,  // TRANSITIONAL
                                 PlatformFact, FormatFact, AlignFact, InputFact, RuntimeFact, ReplayFact, CauseFact,
                                 TwinFact, OnsetFact, JudgeFact, CompareFact, ReproducerFact>;

template <typename... Families>
void unwrap(const Fact& fact, std::variant<std::monostate, Families...>& carried) {
  const auto take = [&](const auto* member) {
    if (member != nullptr) carried = *member;
    return member != nullptr;
  };
  if (!fact.empty() && !(take(fact.in<Families>()) || ...)) throw std::logic_error("a shard cannot carry this fact");
}

struct Writer : cereal::BinaryOutputArchive {
  Writer(std::ostream& stream, std::string omitted) : BinaryOutputArchive(stream), omitted(std::move(omitted)) {}
  std::string omitted;
};

/// The standard library's aggregates are cereal's business.
template <typename T>
concept PlainStruct = std::is_class_v<T> && std::is_aggregate_v<T> && !std::is_same_v<T, std::monostate> && !requires {
  std::tuple_size<T>::value;
};

/// The other parts of a report that are held by pointer are never a shard's.
template <typename T>
concept CarriedSection = std::is_same_v<T, Closeup> || std::is_same_v<T, AscendMetrics>;

}  // namespace
}  // namespace whydiff

// cereal looks for these in its own namespace.
namespace cereal {

template <typename Archive, whydiff::PlainStruct T>
void serialize(Archive& archive, T& value) {
  boost::pfr::for_each_field(value, [&](auto& field) { archive(field); });
}

void save(BinaryOutputArchive& archive, const std::string& text) {
  const std::string kept = whydiff::without(text, dynamic_cast<whydiff::Writer&>(archive).omitted);
  archive(std::vector<char>(kept.begin(), kept.end()));
}

void load(BinaryInputArchive& archive, std::string& text) {
  std::vector<char> characters;
  archive(characters);
  text.assign(characters.begin(), characters.end());
}

template <typename T>
void save(BinaryOutputArchive& archive, const std::shared_ptr<const T>& section) {
  if constexpr (whydiff::CarriedSection<T>) {
    archive(section ? std::optional(*section) : std::nullopt);
  } else if (section) {
    throw std::logic_error("a shard cannot carry this part of a report");
  }
}

template <typename T>
void load(BinaryInputArchive& archive, std::shared_ptr<const T>& section) {
  if constexpr (whydiff::CarriedSection<T>) {
    std::optional<T> value;
    archive(value);
    if (value) section = std::make_shared<const T>(*std::move(value));
  }
}

void save(BinaryOutputArchive& archive, const whydiff::Fact& fact) {
  whydiff::CarriedFact carried;
  whydiff::unwrap(fact, carried);
  archive(carried);
}

void load(BinaryInputArchive& archive, whydiff::Fact& fact) {
  whydiff::CarriedFact carried;
  archive(carried);
  std::visit(
      [&]<typename Family>(Family& member) {
        if constexpr (!std::is_same_v<Family, std::monostate>) fact = std::move(member);
      },
      carried);
}

}  // namespace cereal

namespace whydiff {

std::string without(std::string text, const std::string& omitted) {
  for (std::size_t at = 0; (at = text.find(omitted, at)) != std::string::npos;) text.erase(at, omitted.size());
  return text;
}

std::string to_bytes(const ShardResult& result, const std::string& omitted) {
  std::ostringstream stream;
  Writer(stream, omitted)(result);
  return std::move(stream).str();
}

ShardResult from_bytes(std::string_view bytes) {
  std::istringstream stream{std::string(bytes)};
  ShardResult result;
  try {
    cereal::BinaryInputArchive{stream}(result);
  } catch (const cereal::Exception&) {
    throw Error("a worker's result cannot be read. Install the same whydiff on every machine.");
  }
  return result;
}

}  // namespace whydiff
