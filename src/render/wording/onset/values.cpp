#include <fmt/core.h>

#include <cmath>

#include "render/wording/metrics.h"
#include "render/wording/onset/words.h"
#include "render/wording/region.h"

namespace whydiff::onset_facts {
namespace {

void add_type(Cause cause, DType type, Wording& wording) {
  wording.evidence.push_back({"type", std::string(name_of(type))});
  wording.advice = range_advice(cause, type, "this operator");
}

std::string line_text(const InputChanged::Line& line) {
  const bool divides =
      line.scale > 0 && line.scale < 1 && std::abs(std::remainder(1 / line.scale, 0.5)) < 1e-3 / line.scale;
  std::string text = divides ? fmt::format(" / {:.4g}", 1 / line.scale) : fmt::format(" * {:.4g}", line.scale);
  if (std::abs(line.scale - 1) < 1e-3) text.clear();
  if (line.offset != 0) text += fmt::format(" {} {:.4g}", line.offset < 0 ? '-' : '+', std::abs(line.offset));
  return "reference" + text;
}

std::string table_error_text(const TableError& error) {
  switch (error.kind) {
    case TableError::Kind::non_finite: return "the sides disagree on NaN or Inf";
    case TableError::Kind::target_is_zero: return "the target is all zeros";
    case TableError::Kind::reference_is_zero:
      return fmt::format("the reference is all zeros, and the target reaches {:g}", error.max_abs);
    case TableError::Kind::integers: return fmt::format("integers differ by up to {:g}", error.max_abs);
    case TableError::Kind::ordinary: break;
  }
  Names parts;
  if (!std::isnan(error.relative_l2)) parts.push_back(fmt::format("relative L2 {:.2g}", error.relative_l2));
  if (!std::isnan(error.cosine)) parts.push_back(fmt::format("cosine {:.6g}", error.cosine));
  return joined(parts, ", ");
}

}  // namespace

std::string row_error_text(const RowError& error) {
  const auto* metrics = std::get_if<Metrics>(&error);
  return metrics != nullptr ? error_text(*metrics) : table_error_text(std::get<TableError>(error));
}

void word(const Overflowed& fact, const Finding& /*finding*/, Wording& wording) {
  const std::string_view type = name_of(fact.type);
  const double largest = format_of(fact.type).largest;
  if (!fact.largest_true_value) {
    wording.summary =
        fmt::format("The table marks an overflow: the target reaches {:g}, where {} ends.", largest, type);
    wording.details.emplace_back("The table does not show whether the reference is that large too.");
  } else if (!fact.values) {
    wording.summary = fmt::format("It overflows {0}: the reference reaches at least {1:g}, and {0} ends at {2:g}.",
                                  type, *fact.largest_true_value, largest);
  } else {
    wording.summary =
        fmt::format("{1} overflow {0}{2}: the reference reaches {3:g}, and {0} ends at {4:g}.", type,
                    share_text(*fact.values), where_text(*fact.values), *fact.largest_true_value, largest);
    if (fact.other_non_finite > 0) {
      wording.details.push_back(fmt::format("Another {} are NaN or Inf, although they would fit.",
                                            share_text({fact.other_non_finite, fact.values->total})));
    }
    add_location(*fact.values, wording.evidence);
    wording.evidence.push_back({"largest_true_value", *fact.largest_true_value});
  }
  add_type(Cause::overflow, fact.type, wording);
}

void word(const Underflowed& fact, const Finding& /*finding*/, Wording& wording) {
  const std::string_view type = name_of(fact.type);
  const double smallest = format_of(fact.type).smallest_normal;
  if (const auto* values = std::get_if<Location>(&fact.seen)) {
    wording.summary =
        fmt::format("{} underflow {}{}: they are below {:.2g}, where it loses digits and then gives zero.",
                    share_text(*values), type, where_text(*values), smallest);
    add_location(*values, wording.evidence);
  } else {
    wording.summary = fmt::format(
        "It underflows {0} ({1}): the reference's values are below {2:.2g}, where {0} loses digits and then gives "
        "zero.",
        type, table_error_text(std::get<TableError>(fact.seen)), smallest);
  }
  add_type(Cause::underflow, fact.type, wording);
}

void word(const NonFinite& fact, const Finding& finding, Wording& wording) {
  const bool is_first = find_fact<OnsetFact, Unordered>(finding.facts) == nullptr;
  const std::string side = fmt::format("in the {}", name_of(fact.side));
  if (fact.values) {
    wording.summary = fmt::format("NaN or Inf {}{}: {}{}.", is_first ? "starts here " : "", side,
                                  share_text(*fact.values), where_text(*fact.values));
    add_location(*fact.values, wording.evidence);
    wording.advice =
        "Run this operator alone on the target. Suspect memory that it never wrote, or an overflow or a division by "
        "zero inside it. With the ONNX file, --model recomputes it.";
  } else {
    wording.summary = fmt::format("NaN or Inf {} here, {}.", is_first ? "starts" : "is",
                                  fact.side == WrongSide::both ? "or lies elsewhere on the two sides" : side);
    wording.advice = "Give the two dumps to `whydiff compare`, which shows the values and where they lie.";
  }
  if (fact.reference_fits) {
    wording.details.push_back(
        "No overflow of this tensor explains it: " +
        (fact.largest_true_value
             ? fmt::format("the reference's values there fit; its largest is {:g}.", *fact.largest_true_value)
             : "by its mean and deviation, the whole reference fits f16."));
  }
  if (fact.is_saturated) {
    wording.details.emplace_back("The target saturates: it stores Inf as its largest finite value.");
    wording.evidence.push_back({"saturated", true});
    wording.advice =
        "If the Inf is meant, as in a mask, use a finite constant that the target holds, or judge by a later tensor "
        "with --output-nodes. If not, look for a division by zero or a logarithm of zero here.";
  } else if (fact.side == WrongSide::reference) {
    wording.advice = "Correct the reference first: look for a division by zero or a root of a negative number here.";
  }
}

void word(const Diverged& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = "The error that reaches the outputs starts here.";
  if (fact.target_is_zero) {
    wording.details.emplace_back("The target is all zeros.");
  } else if (fact.factor) {
    wording.details.push_back(
        fmt::format("The target is about {} times the reference.",
                    fact.is_from_table ? fmt::format("{:.3g}", *fact.factor) : factor_text(*fact.factor)));
  } else if (const auto& large = fact.large_errors; large && !large->is_scattered()) {
    wording.details.push_back(fmt::format("The large errors are {}{}.", share_text(*large), where_text(*large)));
  }
  if (fact.factor) wording.evidence.push_back({"factor", *fact.factor});
  if (fact.large_errors) add_location(*fact.large_errors, wording.evidence);
  wording.advice =
      fact.is_from_table
          ? "Give the two dumps to `whydiff compare`, with the ONNX file as --model. That tells whether this "
            "operator is wrong or only amplifies rounding."
          : "Run this operator alone on the target, or in higher precision. With the ONNX file, --model "
            "tells whether it is wrong or only amplifies rounding.";
}

void word(const Figures& fact, const Finding& /*finding*/, Wording& wording) {
  wording.evidence.insert(wording.evidence.end(), {{"cosine", fact.cosine}, {"relative_l2", fact.relative_l2}});
  if (fact.nan_count) wording.evidence.push_back({"nan_count", *fact.nan_count});
  if (fact.inf_count) wording.evidence.push_back({"inf_count", *fact.inf_count});
}

void word(const FailingParts& fact, const Finding& finding, Wording& wording) {
  std::vector<Evidence> parts;
  for (const auto& [tensor, part] : fact.items) {
    Evidence& evidence = parts.emplace_back(part_evidence(part));
    evidence.insert(evidence.begin(), {"tensor", tensor});
    if (parts.size() > 1 || (tensor == finding.tensor && finding.cause == Cause::divergence)) continue;
    wording.details.push_back(fmt::format("Output \"{}\" would pass as a whole, but has {}.", tensor, part_text(part)));
  }
  wording.evidence.push_back({"parts", parts});
}

void word(const InputChanged& fact, const Finding& /*finding*/, Wording& wording) {
  Names changes;
  Names kinds;
  if (fact.layout != InputChanged::Layout::same) {
    changes.emplace_back(fact.layout == InputChanged::Layout::nhwc_for_nchw
                             ? "is laid out as NHWC where the reference's is NCHW"
                             : "is laid out as NCHW where the reference's is NHWC");
    kinds.emplace_back("layout");
  }
  if (fact.swaps_colours) {
    changes.emplace_back("has red and blue swapped (RGB against BGR)");
    kinds.emplace_back("channel-order");
  }
  if (!fact.lines.empty()) {
    Names texts;
    for (const InputChanged::Line& line : fact.lines) texts.push_back(line_text(line));
    changes.push_back(
        fmt::format("is scaled: it equals {}{}", joined(texts, "; "), texts.size() > 1 ? ", by channel" : ""));
    kinds.emplace_back("scale");
  }
  if (fact.lines.size() == 1) {
    wording.evidence.insert(wording.evidence.end(), {{"scale", fact.lines[0].scale}, {"offset", fact.lines[0].offset}});
  }
  wording.summary = fmt::format("The target's input {}.", joined(changes, ", and "));
  wording.evidence.push_back({"differences", kinds});
  wording.advice = "Give both sides the same preprocessing, then compare again.";
  if (fact.layout == InputChanged::Layout::same) return;
  wording.advice +=
      " A transpose in NumPy or PyTorch moves no memory: follow it with np.ascontiguousarray or .contiguous().";
}

void word(const InputsDiffer& fact, const Finding& /*finding*/, Wording& wording) {
  constexpr std::string_view kLead = "The two sides were given different inputs";
  if (const auto* error = std::get_if<TableError>(&fact.difference)) {
    wording.summary = fmt::format("{}: {}.", kLead, table_error_text(*error));
    wording.advice = "Give both sides the same file and the same preprocessing, AIPP included, then compare again.";
    return;
  }
  const auto* shapes = std::get_if<ShapesDiffer>(&fact.difference);
  wording.summary = shapes != nullptr ? fmt::format("{}: shape {} against {}.", kLead, shape_text(shapes->reference),
                                                    shape_text(shapes->target))
                                      : fmt::format("{}: {}.", kLead, error_text(std::get<Metrics>(fact.difference)));
  wording.details.push_back(
      fact.megabytes
          ? fmt::format("With --memory {}, whydiff looks for the preprocessing that explains it.", *fact.megabytes)
          : "No change of channel order, layout, strides, type, scale or offset explains it.");
  if (fact.megabytes) wording.evidence.push_back({"memory_needed", *fact.megabytes});
  wording.advice = "Save the input once, feed that same file to both sides, then compare again.";
}

}  // namespace whydiff::onset_facts
