#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Names as runs of letters and digits, which is what survives sanitising.
namespace whydiff::align {

/// Bytes beyond ASCII count as letters.
bool is_separator(char c);
bool is_number(std::string_view text);
/// Nothing unless the text is all digits, and few enough to count with.
std::optional<std::int64_t> number_from(std::string_view text);
std::vector<std::string_view> words_of(std::string_view text);

/// Equal for names that differ only in their separators.
std::string word_key(std::string_view name);
/// Equal for names that differ only in case or in any separator but one between two digits.
std::string loose_key(std::string_view name);
/// As loose_key, and also blind to leading zeros and to the "_output_0" that exporters add to a node's name.
std::string loosest_key(std::string_view name);
/// Without a last word that spells a shape, as in "conv_1x8x56x56", and any type after that.
std::string_view without_shape(std::string_view name);
/// Sorts 2 before 10.
std::string natural_key(std::string_view name);

/// Where a name holds the time at which it was written: "1700000000123", "20240131", "2024-01-31T23-59-59.5".
/// Empty if it does not.
std::string_view timestamp_in(std::string_view name);

/// Whether a word is known to name a device, a runtime, a precision or a side.
bool is_device_word(std::string_view word);

/// "input", "input_0", "input.1", "input_ids", "model_input", but not "input_layernorm".
bool says_input(std::string_view name);
bool says_output(std::string_view name);
/// Whether a name is made of words for a model's results or for samples: "pred_boxes", "logits_3", "img_0007".
bool says_result(std::string_view name);

}  // namespace whydiff::align
