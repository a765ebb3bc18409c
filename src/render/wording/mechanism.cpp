#include "render/wording/mechanism.h"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "findings/facts/mechanism.h"
#include "render/wording/families.h"
#include "render/wording/outputs.h"

namespace whydiff {
namespace {

using namespace mechanism_facts;

std::string order_text(const Shape& order) {
  Names axes;
  for (const std::int64_t axis : order) axes.push_back(std::to_string(axis));
  return fmt::format("with the axes in the order [{}]", joined(axes, ", "));
}

std::string reordering_text(const Misreading& reading) {
  const bool is_stored = reading.kind == Misreading::Kind::stored_in_order;
  const std::string other = order_text(reading.order);
  std::string text = is_stored ? fmt::format("stored {}, but read as {}", other, shape_text(reading.shape))
                               : fmt::format("stored as {}, but read as if {}", shape_text(reading.shape), other);
  const bool moves_last = reading.order == Shape{0, 2, 3, 1};
  if (!moves_last && reading.order != Shape{0, 3, 1, 2}) return text;
  return text + (moves_last == is_stored ? " (NHWC memory read as NCHW)" : " (NCHW memory read as NHWC)");
}

std::string slip_text(const Misreading& reading) { return misreading_text(reading); }

std::string slip_text(const InputMisread::Types& types) {
  if (types.stored == types.read)
    return fmt::format("stored as {}, but read in the other byte order", name_of(types.read));
  return fmt::format("stored as {}, and its bytes read as {} values", name_of(types.stored), name_of(types.read));
}

void add_slip(const InputMisread::Types& types, Wording& wording) {
  wording.evidence.insert(wording.evidence.end(), {{"differences", Names{"type"}},
                                                   {"stored_as", std::string(name_of(types.stored))},
                                                   {"read_as", std::string(name_of(types.read))}});
  wording.advice =
      types.stored == types.read
          ? "Write the input in the device's byte order, then compare again."
          : fmt::format(
                "The call that takes this buffer expects {0}. Convert the values to {0} first, or tell it that they "
                "are {1}, then compare again.",
                name_of(types.read), name_of(types.stored));
}

void add_slip(const Misreading& reading, Wording& wording) {
  wording.evidence.push_back({"differences", Names{"layout"}});
  add_misreading(reading, wording.evidence);
  if (reading.kind == Misreading::Kind::reversed) {
    wording.advice = "Look for a flip that only one side makes, then compare again.";
  } else if (reading.kind == Misreading::Kind::shifted) {
    wording.advice = "Look for a start token, a crop or a border that only one side has, then compare again.";
  } else {
    wording.advice =
        "Copy the input to a contiguous buffer in the model's layout, or pass its true strides, then compare again.";
  }
}

void word(const InputMisread& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("The target's input is the reference's{}{}, {}{}.",
                                fact.is_of_pixels ? " image before normalisation" : "",
                                fact.is_interleaved ? " with its channels last" : "",
                                std::visit([](const auto& slip) { return slip_text(slip); }, fact.slip),
                                fact.is_then_scaled ? ", and then scaled" : "");
  std::visit([&](const auto& slip) { add_slip(slip, wording); }, fact.slip);
}

void word(const InputDegraded& fact, const Finding& /*finding*/, Wording& wording) {
  using enum InputDegraded::Kind;
  wording.advice = "Look for a cast to an integer type before the input is fed, then compare again.";
  if (fact.kind == constant) {
    wording.summary = fmt::format("The target's input is {:g} throughout.", fact.low);
    wording.advice = "Check that the input is bound and filled before the run, and dumped after that.";
  } else if (fact.kind == clipped) {
    wording.summary = fmt::format("The target's input is the reference's, clipped to between {:.4g} and {:.4g}.",
                                  fact.low, fact.high);
    wording.advice = "Look for an unsigned type, or a quantizer whose range is too narrow, before the input is fed.";
  } else {
    wording.summary = fmt::format("The target's input is the reference's, {} to whole numbers.",
                                  fact.kind == truncated ? "cut" : "rounded");
  }
  constexpr std::array kNames{"constant", "whole-numbers", "whole-numbers", "clipping"};
  wording.evidence.push_back({"differences", Names{kNames.at(static_cast<std::size_t>(fact.kind))}});
}

void word(const Coarse& fact, const Finding& finding, Wording& wording) {
  const auto& range = fact.input_range;
  wording.summary = fmt::format(
      "This {} is an approximation that is too coarse for this model: {} of {} {} off by up to {:.2g}{}{}.",
      fact.op_type, with_commas(fact.count), counted(fact.size, "value"), fact.count == 1 ? "is" : "are", fact.max_abs,
      std::isfinite(fact.max_relative) ? fmt::format(" (relative error up to {:.2g})", fact.max_relative) : "",
      range ? fmt::format(", for inputs from {:.4g} to {:.4g}", range->low, range->high) : "");
  wording.details.push_back(fmt::format("Confirmed: with only those values{} rounded correctly to {}, {} {}.",
                                        finding.nodes.size() > 1 ? ", and those like them in the other nodes," : "",
                                        name_of(fact.storage), outputs_text(fact.outputs),
                                        fact.outputs.size() == 1 ? "passes" : "pass"));
  wording.evidence.insert(wording.evidence.end(),
                          {{"count", fact.count}, {"max_abs", fact.max_abs}, {"max_relative", fact.max_relative}});
  if (range) wording.evidence.insert(wording.evidence.end(), {{"input_low", range->low}, {"input_high", range->high}});
  wording.advice =
      "Write the formula so that it does not need the small values of this function, "
      "or keep its inputs out of that range, or turn off the runtime's fast math.";
}

void word(const VarianceCancels& fact, const Finding& /*finding*/, Wording& wording) {
  wording.details.push_back(fmt::format(
      "Each row is right except for its variance, and has a mean of up to {:.0f} times its deviation. The error is "
      "what "
      "computing the variance as mean(x^2) - mean(x)^2 leaves. Subtracting the mean before this node avoids it.",
      fact.offset_ratio));
  wording.evidence.push_back({"offset_ratio", fact.offset_ratio});
}

}  // namespace

std::string misreading_text(const Misreading& reading) {
  const std::int64_t amount = reading.amount;
  const std::int64_t row = count_from(reading.shape, reading.axis);
  switch (reading.kind) {
    case Misreading::Kind::stored_in_order:
    case Misreading::Kind::read_in_order: return reordering_text(reading);
    case Misreading::Kind::stored_in_blocks:
      return fmt::format("stored with its channels in blocks of {}, but read as plain {}", amount,
                         shape_text(reading.shape));
    case Misreading::Kind::stride:
      if (amount == 0)
        return fmt::format("read with a stride of 0 along axis {}, so that index 0 repeats", reading.axis);
      return fmt::format("read with a stride of {} along axis {} instead of {}", amount, reading.axis,
                         count_from(reading.shape, reading.axis + 1));
    case Misreading::Kind::stored_with_pitch:
      return fmt::format("stored with each row of {} values padded to {}, but read as if it had no padding", row,
                         amount);
    case Misreading::Kind::read_with_pitch:
      return fmt::format("read as if each row of {} values were padded to {}", row, amount);
    case Misreading::Kind::reversed: return fmt::format("read backwards along axis {}", reading.axis);
    case Misreading::Kind::shifted:
      return fmt::format("read one place too {} along axis {}", amount > 0 ? "late" : "early", reading.axis);
    case Misreading::Kind::dropped_tail: break;
  }
  return fmt::format("read without the last {} of its {} places along axis {}", amount, reading.shape[reading.axis],
                     reading.axis);
}

void add_misreading(const Misreading& reading, Evidence& evidence) {
  constexpr std::array kNames{"stored-in-order", "read-in-order",     "stored-in-blocks",
                              "stride",          "stored-with-pitch", "read-with-pitch",
                              "reversed",        "shifted",           "dropped-tail"};
  evidence.push_back({"misreading", std::string(kNames.at(static_cast<std::size_t>(reading.kind)))});
  if (!reading.order.empty()) {
    evidence.push_back({"order", reading.order});
    return;
  }
  evidence.push_back({"axis", static_cast<std::int64_t>(reading.axis)});
  if (reading.kind != Misreading::Kind::reversed) evidence.push_back({"amount", reading.amount});
}

bool word_mechanism_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<MechanismFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
