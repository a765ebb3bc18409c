// cereal writes the format, and Boost.PFR finds the fields of each struct, so a new field or kind needs nothing here.
// GCC 12 crashes here on a field that is a std::array of containers, unless it is initialised with {}.

#include "commands/compare/shard_bytes.h"

#include <boost/pfr/core.hpp>
#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/chrono.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <optional>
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
#include "findings/facts/mechanism.h"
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

using Input = cereal::BinaryInputArchive;

/// Facts travel as the numbers of their family and their kind, and then the kind. cereal's own way with a variant
/// copies and assigns it, which for fifty kinds takes minutes to compile.
template <typename... Families>
class FactsOf {
 public:
  static void save(cereal::BinaryOutputArchive& archive, const Fact& fact) {
    if (fact.empty()) {
      archive(sizeof...(Families));
      return;
    }
    std::size_t family = 0;
    if (!(save_member(archive, family++, fact.in<Families>()) || ...)) {
      throw std::logic_error("a shard cannot carry this fact");
    }
  }

  static Fact load(Input& archive) { return load_by_number(archive, {load_member<Families>..., load_empty}); }

 private:
  template <typename Family>
  static bool save_member(cereal::BinaryOutputArchive& archive, std::size_t family, const Family* member) {
    if (member != nullptr) std::visit([&](const auto& kind) { archive(family, member->index(), kind); }, *member);
    return member != nullptr;
  }

  static Fact load_by_number(Input& archive, std::initializer_list<Fact (*)(Input&)> loaders) {
    std::size_t number = 0;
    archive(number);
    if (number >= loaders.size()) throw cereal::Exception("unknown fact");
    return loaders.begin()[number](archive);
  }

  template <typename Family>
  static Fact load_member(Input& archive) {
    return [&]<typename... Kinds>(const std::variant<Kinds...>* /*family*/) {
      return load_by_number(archive, {load_kind<Family, Kinds>...});
    }(static_cast<Family*>(nullptr));
  }

  template <typename Family, typename Kind>
  static Fact load_kind(Input& archive) {
    Kind kind;
    archive(kind);
    return Family(std::in_place_type<Kind>, std::move(kind));
  }

  static Fact load_empty(Input& /*archive*/) { return {}; }
};

/// Every family that `compare` can produce.
using CarriedFacts = FactsOf<PlatformFact, FormatFact, AlignFact, InputFact, RuntimeFact, ReplayFact, CauseFact,
                             TwinFact, OnsetFact, JudgeFact, CompareFact, ReproducerFact, MechanismFact>;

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
void save(BinaryOutputArchive& archive, const std::optional<T>& value) {
  archive(value.has_value());
  if (value) archive(*value);
}

/// cereal's own calls `emplace()`, which Clang refuses for a nested struct whose fields have defaults.
template <typename T>
void load(BinaryInputArchive& archive, std::optional<T>& value) {
  bool is_present = false;
  archive(is_present);
  value = is_present ? std::optional(T{}) : std::nullopt;
  if (value) archive(*value);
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

void save(BinaryOutputArchive& archive, const whydiff::Fact& fact) { whydiff::CarriedFacts::save(archive, fact); }

void load(BinaryInputArchive& archive, whydiff::Fact& fact) { fact = whydiff::CarriedFacts::load(archive); }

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
