#pragma once

#include "findings/facts/fix.h"
#include "findings/report.h"
#include "render/wording/wording.h"

namespace whydiff {

std::string fix_headline(const Report& report);
std::string text_of(const OutputError& error);
/// Only the user knows the device, so this is no command.
std::string device_check_advice(std::string_view command, const std::string& written);
/// "4 inputs set aside to check it, and on the 12 that it was made for".
std::string samples_text(const SampleCounts& samples);
void add_doubt_of_one_sample(const SampleCounts& samples, Wording& wording);

std::string_view name_of(KeptFor reason);
/// A clause: "its result reaches 1.2e+06".
std::string why_kept(const KeptNode& kept);
/// What became of the outputs with it in the narrow type, or "".
std::string outcome_if_narrow(const KeptNode& kept);

// Of a quantized model.
std::string requantization_headline(const FixResults& fix);
void word_requantized(const fix_facts::Requantized& fact, const Finding& finding, Wording& wording);
std::string_view name_of(QuantizerKind kind);
std::string_view name_of(QuantizerHarm harm);
/// " 42%  conv3: its values were clipped, so the range is now 0 to 12".
std::string change_line(const QuantizerRow& row);

}  // namespace whydiff
