#include "align/words.h"

#include <algorithm>
#include <charconv>
#include <functional>
#include <initializer_list>

#include "core/text.h"
#include "formats/untyped.h"

namespace whydiff::align {
namespace {

constexpr std::size_t kMaxDigits = 18;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool take_any(std::string_view& text, std::initializer_list<std::string_view> starts) {
  for (const std::string_view start : starts) {
    if (!text.starts_with(start)) continue;
    text.remove_prefix(start.size());
    return true;
  }
  return false;
}

bool says(std::string_view noun, std::string_view name) {
  // Spares the long names of a large dump from being copied.
  constexpr std::size_t kLongestPlainName = 32;
  if (name.size() > kLongestPlainName) return false;
  const std::string key = loose_key(name);
  std::string_view rest = key;
  take_any(rest, {"model", "graph", "network", "net"});
  if (!take_any(rest, {noun})) return false;
  take_any(rest, {"s"});
  take_any(rest, {"ids", "tensor", "data", "images", "image", "features", "values", "mask", "embeds"});
  // A number with leading zeros counts the tensors of a dump.
  return rest.empty() || (is_number(rest) && (rest.size() == 1 || rest[0] != '0'));
}

/// The length of the text's start that fits the form, in which 0 is a digit and ? an optional separator or T.
std::size_t length_of_form(std::string_view text, std::string_view form) {
  std::size_t length = 0;
  for (const char wanted : form) {
    const char c = length < text.size() ? text[length] : 'x';
    if (wanted == '?' ? is_separator(c) || c == 'T' : wanted == '0' ? is_digit(c) : c == wanted) {
      ++length;
    } else if (wanted != '?') {
      return 0;
    }
  }
  return length;
}

/// The length of a date with no time, such as "20240131" or "2024-01-31", that the text starts with.
std::size_t length_of_date(std::string_view text) {
  const std::size_t length = text.starts_with("20") ? length_of_form(text, "2000?00?00") : 0;
  if (length == 0 || (length < text.size() && is_digit(text[length]))) return 0;
  std::string digits(text.substr(0, length));
  std::erase_if(digits, std::not_fn(is_digit));
  // "2001_1012" is a counter and a tensor's name.
  if (length == digits.size() + 1) return 0;
  const std::string month = digits.substr(4, 2);
  const std::string day = digits.substr(6);
  return digits[2] < '4' && month >= "01" && month <= "12" && day >= "01" && day <= "31" ? length : 0;
}

}  // namespace

bool is_separator(char c) {
  return !(is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || static_cast<unsigned char>(c) >= 0x80);
}

bool is_number(std::string_view text) { return !text.empty() && std::ranges::all_of(text, is_digit); }

std::optional<std::int64_t> number_from(std::string_view text) {
  if (!is_number(text) || text.size() > kMaxDigits) return std::nullopt;
  std::int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (auto begin = text.begin(); (begin = std::find_if_not(begin, text.end(), is_separator)) != text.end();) {
    const auto end = std::find_if(begin, text.end(), is_separator);
    words.emplace_back(begin, end);
    begin = end;
  }
  return words;
}

std::string word_key(std::string_view name) {
  std::string key;
  for (const std::string_view word : words_of(name)) key.append(word).push_back('_');
  return key;
}

std::string loose_key(std::string_view name) {
  std::string key;
  key.reserve(name.size());
  bool after_separator = false;
  for (const char c : name) {
    if (!is_separator(c)) {
      if (after_separator && is_digit(c) && !key.empty() && is_digit(key.back())) key += '_';
      key += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    }
    after_separator = is_separator(c);
  }
  return key;
}

std::string loosest_key(std::string_view name) {
  const std::string loose = loose_key(name);
  std::string key;
  for (std::size_t i = 0; i < loose.size(); ++i) {
    const bool starts_number = key.empty() || !is_digit(key.back());
    if (!(loose[i] == '0' && starts_number && is_digit(loose[i + 1]))) key += loose[i];
  }
  constexpr std::string_view kFirstOutput = "output0";
  if (key.size() > kFirstOutput.size() && key.ends_with(kFirstOutput)) key.resize(key.size() - kFirstOutput.size());
  return key;
}

std::string_view without_shape(std::string_view name) {
  // Spares most names of a large dump from being split.
  if (std::ranges::adjacent_find(name, [](char a, char b) { return is_digit(a) && b == 'x'; }) == name.end())
    return name;
  const std::vector<std::string_view> words = words_of(name);
  for (std::size_t back = 1; back <= 2 && back < words.size(); ++back) {
    const std::string_view word = words[words.size() - back];
    const Names extents = split(word, 'x');
    // "conv_3x3" and "conv_1x1" are layers.
    const bool is_long = extents.size() > 2 || (extents.size() == 2 && extents[0] == "1" && extents[1] != "1");
    if (is_long && std::ranges::all_of(extents, is_number)) return name.substr(0, word.data() - name.data() - 1);
    if (!formats::dtype_spelled(word)) break;
  }
  return name;
}

std::string natural_key(std::string_view name) {
  std::string key;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (is_digit(name[i]) && (i == 0 || !is_digit(name[i - 1]))) {
      const std::size_t digits = std::min(name.find_first_not_of(kDigits, i), name.size()) - i;
      key.append(kMaxDigits - std::min(digits, kMaxDigits), '0');
    }
    key += name[i];
  }
  return key;
}

std::string_view timestamp_in(std::string_view name) {
  const auto digits_end = [&](std::size_t at) { return std::find_if_not(name.begin() + at, name.end(), is_digit); };
  for (std::size_t at = 0; at < name.size(); ++at) {
    if ((name[at] != '1' && name[at] != '2') || (at > 0 && is_digit(name[at - 1]))) continue;
    const std::size_t length = length_of_form(name.substr(at), name[at] == '1' ? "1000000000" : "2000?00?00?00?00?00");
    if (length == 0) {
      if (const std::size_t date = length_of_date(name.substr(at)); date > 0) return name.substr(at, date);
      continue;
    }
    auto end = digits_end(at + length);
    if (length_of_form({end, name.end()}, ".0") > 0) end = digits_end(end - name.begin() + 1);
    return {name.begin() + at, end};
  }
  return {};
}

bool is_device_word(std::string_view word) {
  return is_one_of(lower_case(word),
                   {"cpu",      "gpu",      "npu",  "tpu",    "xpu",    "vpu",    "dsp",  "htp",       "ane",
                    "fpga",     "cuda",     "rocm", "mps",    "ascend", "qnn",    "rknn", "ort",       "onnxruntime",
                    "openvino", "tensorrt", "trt",  "tflite", "coreml", "golden", "ref",  "reference", "fp64",
                    "onnxrt",   "snpe",     "fp32", "fp16",   "bf16",   "int8",   "f64",  "f32",       "f16"});
}

bool says_input(std::string_view name) { return says("input", name); }

bool says_output(std::string_view name) { return says("output", name); }

bool says_result(std::string_view name) {
  bool any = false;
  for (const std::string_view numbered : words_of(name)) {
    std::string word = lower_case(numbered.substr(0, numbered.find_last_not_of(kDigits) + 1));
    if (word.ends_with('s')) word.pop_back();
    const bool is_telling =
        is_one_of(word, {"result", "pred",  "prediction", "logit",    "prob",      "probabilitie", "score",  "conf",
                         "boxe",   "bbox",  "bboxe",      "classe",   "label",     "detection",    "det",    "y",
                         "kpt",    "proto", "keypoint",   "landmark", "pooler",    "last",         "sample", "img",
                         "image",  "frame", "step",       "iter",     "iteration", "batch",        "rank",   "case"});
    any = any || is_telling;
    if (!is_telling && !is_one_of(word, {"", "out", "output", "final", "num", "start", "end", "cl", "clas", "box",
                                         "mask", "hidden", "state"})) {
      return false;
    }
  }
  return any;
}

}  // namespace whydiff::align
