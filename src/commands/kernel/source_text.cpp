#include "commands/kernel/source_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <map>

#include "platform/file.h"
#include "platform/folders.h"

namespace whydiff::kernel {
namespace {

namespace fs = std::filesystem;

struct InexactFunction {
  int arity;
  /// OpenCL's limit in float.
  int ulps;
};

const std::map<std::string, InexactFunction, std::less<>>& inexact_functions() {
  static const std::map<std::string, InexactFunction, std::less<>> kFunctions{
      {"acos", {1, 4}},  {"acosh", {1, 4}}, {"asin", {1, 4}},   {"asinh", {1, 4}}, {"atan", {1, 5}},  {"atan2", {2, 6}},
      {"atanh", {1, 5}}, {"cbrt", {1, 2}},  {"cos", {1, 4}},    {"cosh", {1, 4}},  {"cospi", {1, 4}}, {"erf", {1, 16}},
      {"erfc", {1, 16}}, {"exp", {1, 3}},   {"exp10", {1, 3}},  {"exp2", {1, 3}},  {"expm1", {1, 3}}, {"hypot", {2, 4}},
      {"log", {1, 3}},   {"log10", {1, 3}}, {"log1p", {1, 2}},  {"log2", {1, 3}},  {"pow", {2, 16}},  {"pown", {2, 16}},
      {"powr", {2, 16}}, {"rsqrt", {1, 2}}, {"sin", {1, 4}},    {"sinh", {1, 4}},  {"sinpi", {1, 4}}, {"sqrt", {1, 3}},
      {"tan", {1, 5}},   {"tanh", {1, 5}},  {"tgamma", {1, 16}}};
  return kFunctions;
}

bool is_word_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

/// Of the number that the text starts with, suffix included; 0 if there is none.
std::size_t number_length(std::string_view text) {
  if (!is_digit(text[text.size() > 1 && text[0] == '.' ? 1 : 0])) return 0;
  std::size_t length = 1;
  for (; length < text.size(); ++length) {
    const char letter = text[length];
    const bool is_sign =
        (letter == '+' || letter == '-') && std::string_view("eEpP").find(text[length - 1]) != text.npos;
    if (!is_word_letter(letter) && letter != '.' && !is_sign) break;
  }
  return length;
}

bool is_float_literal(std::string_view piece) {
  const bool is_hex = piece.starts_with("0x") || piece.starts_with("0X");
  return number_length(piece) > 0 && piece.find_first_of(is_hex ? "pP" : ".eE") != piece.npos;
}

bool is_double_literal(std::string_view piece) {
  return is_float_literal(piece) && (is_digit(piece.back()) || piece.back() == '.');
}

/// Cuts a source into words, numbers, comments, strings and single characters, which together are all of it.
std::vector<std::string_view> pieces_of(std::string_view source) {
  std::vector<std::string_view> pieces;
  while (!source.empty()) {
    const auto through = [&](std::string_view end, std::size_t from) {
      return std::min(source.find(end, from), source.size()) + end.size();
    };
    std::size_t length = std::max<std::size_t>(1, std::ranges::find_if_not(source, is_word_letter) - source.begin());
    length = std::max(length, number_length(source));
    if (source.starts_with("//")) length = through("\n", 2);
    if (source.starts_with("/*")) length = through("*/", 2);
    if (source.starts_with('"')) length = std::min(through("\"", 1), through("\n", 1));
    pieces.push_back(source.substr(0, length));
    source.remove_prefix(pieces.back().size());
  }
  return pieces;
}

/// Wraps each call in a macro that adds a third of the function's limit, which is about the RMS error of one that
/// reaches the limit. Calls alternate in sign, so that their errors do not cancel.
std::string loosen(std::vector<std::string_view>& pieces, DType real, std::map<std::string, std::string>& macros) {
  bool upwards = true;
  for (std::size_t i = 0; i + 1 < pieces.size(); ++i) {
    const auto function = inexact_functions().find(pieces[i]);
    const std::size_t after = pieces[i + 1] == " " && i + 2 < pieces.size() ? i + 2 : i + 1;
    if (function == inexact_functions().end() || pieces[after] != "(") continue;
    const std::string name = fmt::format("whydiff_{}_{}", upwards ? "up" : "down", function->first);
    const std::string definition =
        fmt::format("#define {0}({1}) ({2}({1}) * (1 {3} {4} * {5}))\n", name,
                    function->second.arity == 1 ? "a" : "a, b", function->first, upwards ? '+' : '-',
                    std::max(1, function->second.ulps / 3), real == DType::f64 ? "0x1p-52" : "0x1p-23f");
    pieces[i] = macros.emplace(name, definition).first->first;
    upwards = !upwards;
  }
  std::string definitions;
  for (const auto& [name, definition] : macros) definitions += definition;
  return definitions;
}

}  // namespace

SourceWords::SourceWords(const std::string& source, const std::string& path) {
  add(source, fs::path(path).parent_path().string());
}

void SourceWords::add(const std::string& source, const std::string& folder) {
  for (const std::string_view piece : pieces_of(source)) {
    if (is_word_letter(piece[0]) || number_length(piece) > 0 || piece == ";" || piece == "*")
      words_.emplace_back(piece);
    if (piece[0] != '"' || words_.empty() || words_.back() != "include") continue;
    std::error_code absent;
    const std::string included =
        resolved_path((fs::path(folder) / piece.substr(1, piece.size() - 2)).string()).string();
    if (fs::is_regular_file(included, absent) && included_.insert(included).second) {
      add(File::open(included).read_all(), fs::path(included).parent_path().string());
    }
  }
}

bool SourceWords::has(std::string_view word) const { return std::ranges::find(words_, word) != words_.end(); }

bool SourceWords::has_prefix(std::string_view prefix) const {
  return std::ranges::any_of(words_, [&](const std::string& word) { return word.starts_with(prefix); });
}

bool SourceWords::has_floats() const {
  return has("REAL") || has_prefix("float") || has_prefix("double") || std::ranges::any_of(words_, is_float_literal);
}

bool SourceWords::has_inexact_functions() const {
  return std::ranges::any_of(words_, [](const std::string& word) { return inexact_functions().contains(word); });
}

bool SourceWords::has_double_literals() const { return std::ranges::any_of(words_, is_double_literal); }

std::string SourceWords::resolved(const std::string& name) const {
  std::string current = name;
  // Going backwards follows a chain to its end, since a type is defined before it is used.
  for (std::size_t end = words_.size(); end-- > 3;) {
    if (words_[end] != ";" || words_[end - 1] != current) continue;
    const bool is_unsigned = end >= 4 && words_[end - 3] == "unsigned" && words_[end - 4] == "typedef";
    if (words_[end - 3] != "typedef" && !is_unsigned) continue;
    // A second definition means that the preprocessor chooses.
    for (std::size_t other = 3; other < end; ++other) {
      if (words_[other] == ";" && words_[other - 1] == current && words_[other - 3] == "typedef") return name;
    }
    current = (is_unsigned ? "u" : "") + words_[end - 2];
  }
  return current;
}

std::string edited_source(const std::string& source, const std::string& path, const SourceEdits& edits) {
  std::vector<std::string_view> pieces = pieces_of(source);
  std::map<std::string, std::string> macros;
  std::string text = edits.loose_functions ? loosen(pieces, edits.real, macros) : "";
  if (edits.real == DType::f64) text += "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";
  if (edits.contract == "on") text += "#pragma OPENCL FP_CONTRACT ON\n";
  if (edits.contract == "off") {
    // Whether mad is fused is up to the device, whatever the pragma says.
    text += "#pragma OPENCL FP_CONTRACT OFF\n#undef mad\n#define mad(a, b, c) ((a) * (b) + (c))\n";
    for (std::size_t i = 0; i + 2 < pieces.size(); ++i) {
      if (pieces[i] == "FP_CONTRACT" && (pieces[i + 2] == "ON" || pieces[i + 2] == "DEFAULT")) pieces[i + 2] = "OFF";
    }
  }
  std::string name = fs::path(path).filename().string();
  std::ranges::replace_if(
      name, [](char letter) { return !is_word_letter(letter) && letter != '.' && letter != '-'; }, '_');
  text += fmt::format("#line 1 \"{}\"\n", name);
  for (const std::string_view piece : pieces) {
    text.append(piece).append(edits.float_literals && is_double_literal(piece) ? "f" : "");
  }
  return text;
}

}  // namespace whydiff::kernel
