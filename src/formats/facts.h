#pragma once

#include <string>
#include <variant>

#include "core/fact.h"
#include "core/text.h"
#include "formats/arrangement.h"

namespace whydiff {

namespace format_facts {

/// Files or folders in a place that were not taken for tensors.
struct LeftOut {
  std::string place;
  Names names;
};

/// Ascend's tensors whose headers give a device's layout.
struct LayoutUndone {
  formats::Layout layout = formats::Layout::plain;
  Names tensors;
};

/// Files that Ascend's tools converted.
struct NamedByOperator {
  std::string dump;
};

/// A GPU's buffers that are larger than their names explain, and were left out.
struct UnstatedPadding {
  Names files;
};

using Kinds = std::variant<LeftOut, LayoutUndone, NamedByOperator, UnstatedPadding>;

}  // namespace format_facts

using FormatFact = format_facts::Kinds;

}  // namespace whydiff
