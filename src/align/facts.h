#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "align/misfit.h"
#include "align/partners.h"
#include "core/cause.h"
#include "core/fact.h"
#include "core/text.h"

namespace whydiff {

namespace align_facts {

/// The words that all of a dump's names share at each end, such as a device's name. Either may be empty.
struct SharedWords {
  std::string start;
  std::string end;

  bool operator==(const SharedWords&) const = default;
};

/// What was done to a stored tensor, in this order.
struct Conversion {
  std::optional<DType> read_as;
  formats::Layout transposed_from = formats::Layout::plain;
  bool was_padded = false;
  bool is_reshaped = false;

  auto operator<=>(const Conversion&) const = default;
};

/// What settled a tensor's type and layout.
enum class Basis : std::uint8_t { shapes, values, other_tensors, map };

// Runs.

/// An empty mark stands for the names that have none.
struct SidesToldApart {
  std::string dump;
  std::string reference_mark;
  std::string target_mark;
};

/// By number or in order, since their names differ.
struct RunsPaired {
  NamePairs runs;
};

// The names of two dumps.

struct TimestampsIgnored {};

struct ShapesInNamesIgnored {};

struct WordsIgnored {
  SharedWords reference;
  SharedWords target;
};

/// Names that recur under different numbers on the two sides.
struct PairedInOrder {
  Names names;
};

/// Several tensors go by each.
struct AmbiguousNames {
  Names names;
};

// The names of a dump and of its model.

struct BoundWithoutWords {
  std::string dump;
  SharedWords words;
};

/// Entries with a name like "input", each with the model's only such tensor.
struct BoundByNickname {
  std::string dump;
  NamePairs entries;
};

struct Unbound {
  enum class Why : std::uint8_t { unknown, ambiguous, repeated };

  std::string dump;
  Why why = Why::unknown;
  Names entries;
};

/// The numbers that name the files seem to count them, and are not the model's numbered tensors.
struct NumbersOnlyCount {
  std::string dump;
};

// The tensors of a compiler's own graph.

/// Entries whose values are those of another tensor than their names say, each with that tensor.
struct KnownByValues {
  std::string dump;
  NamePairs entries;
};

/// Entries that have a tensor's name and not its meaning, and were left out.
struct OtherMeaning {
  std::string dump;
  Names entries;
};

// Types and layouts. A note names at most `shown` tensors.

struct UnitAxesIgnored {
  WrongSide side = WrongSide::target;
  Names tensors;
  std::size_t shown = 0;
};

struct Refitted {
  WrongSide side = WrongSide::target;
  Conversion conversion;
  Basis basis = Basis::shapes;
  Names tensors;
  std::size_t shown = 0;
};

struct LeftInDoubt {
  Misfit first;
  std::int64_t others = 0;
};

struct InputConverted {
  std::string input;
  std::string origin;
  Conversion conversion;
  Shape shape;
  /// Whether the file is flat, and was taken to be in the model's layout.
  bool is_layout_assumed = false;
};

struct UnpairedColumns {
  struct Side {
    Names headings;
    /// Those of columns of words, which the other side lacks or holds differently.
    Names of_words;
  };
  Side reference;
  Side target;
};

using Kinds =
    std::variant<SidesToldApart, RunsPaired, TimestampsIgnored, ShapesInNamesIgnored, WordsIgnored, PairedInOrder,
                 AmbiguousNames, BoundWithoutWords, BoundByNickname, Unbound, NumbersOnlyCount, KnownByValues,
                 OtherMeaning, UnitAxesIgnored, Refitted, LeftInDoubt, InputConverted, UnpairedColumns>;

}  // namespace align_facts

using AlignFact = align_facts::Kinds;

}  // namespace whydiff
