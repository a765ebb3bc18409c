#include "formats/printed_array.h"

#include <algorithm>
#include <optional>

#include "core/error.h"
#include "formats/bounds.h"
#include "formats/columns.h"
#include "formats/numbers.h"

namespace whydiff::formats {
namespace {

/// The brackets, and the words between them.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : text_(text) {
    // What was pasted with it: IPython's `Out[3]:`, `x =`, or `final state:`.
    Tokens ahead = *this;
    std::string_view word = ahead.take();
    if (word == "Out" && ahead.take() == "[" && !ahead.take().empty() && ahead.take() == "]") word = ahead.take();
    while (is_name(word) && !word.ends_with(':')) word = ahead.take();
    if (word == "=" || word.ends_with(':')) at_ = ahead.at_;
  }

  /// Empty at the end.
  std::string_view peek() {
    const auto skip_spaces = [&] { at_ = std::min(text_.find_first_not_of(" \t\r\n,", at_), text_.size()); };
    for (skip_spaces(); is_comment(text_.substr(at_)); skip_spaces()) at_ = text_.find_first_of("\r\n", at_);
    const std::size_t end = std::min(text_.find_first_of(" \t\r\n,[]()=", at_), text_.size());
    return text_.substr(at_, std::max<std::size_t>(end - at_, 1));
  }

  std::string_view take() {
    const std::string_view token = peek();
    at_ += token.size();
    return token;
  }

  /// Whether the next token is a function's name, as in `array(` and `np.float32(`.
  bool at_call() {
    const std::string_view name = peek();
    return is_name(name) && text_.substr(at_ + name.size()).starts_with('(');
  }

  std::int64_t line() const { return 1 + std::ranges::count(text_.substr(0, at_), '\n'); }

 private:
  static bool is_name(std::string_view token) {
    return !token.empty() && std::isalpha(static_cast<unsigned char>(token[0])) != 0 && !is_printed_number(token);
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

bool opens(std::string_view token) { return token == "[" || token == "("; }
bool closes(std::string_view token) { return token == "]" || token == ")"; }

class ArrayParser {
 public:
  ArrayParser(std::string_view text, const std::string& path) : tokens_(text), path_(path) {}

  Reader read() {
    Shape shape = read_items("", 0);
    if (numbers_.size() == 0) throw Error("{} holds no table of numbers. Check the path.", path_);
    if (shape[0] == 1 && shape.size() > 1) shape.erase(shape.begin());
    return with_columns(numbers_.finish(shape), {.count = shape.size() == 2 ? shape[1] : 0,
                                                 .printing_error = numbers_.printing_error(),
                                                 .is_network_tensor = is_network_tensor_});
  }

 private:
  Shape read_items(std::string_view end, std::size_t depth) {
    std::optional<Shape> first;
    std::int64_t count = 0;
    for (; tokens_.peek() != end; ++count) {
      const Shape shape = read_item(depth + 1);
      if (!first) first = shape;
      if (shape == *first) continue;
      throw Error("{} has a list of {} up to line {}, after one of {}. Give every row as many values.", path_,
                  shape_text(shape), tokens_.line(), shape_text(*first));
    }
    tokens_.take();
    Shape shape = first.value_or(Shape{});
    shape.insert(shape.begin(), count);
    return shape;
  }

  Shape read_item(std::size_t depth) {
    if (depth > kMaxRank) throw Error("{} is nested more than {} deep. Check the path.", path_, kMaxRank);
    if (tokens_.at_call()) return read_call(depth);
    const std::string_view token = take_before_end();
    if (opens(token)) return read_items(token == "[" ? "]" : ")", depth);
    if (!numbers_.add(token)) refuse_cell(token, path_, tokens_.line());
    return {};
  }

  /// The values come first. The rest is about them: `dtype=float32`, `device='cuda:0'`, `shape=(2, 3)`.
  Shape read_call(std::size_t depth) {
    is_network_tensor_ = lower_case(tokens_.take()).ends_with("tensor") || is_network_tensor_;
    tokens_.take();
    Shape shape = read_item(depth + 1);
    // A second number or list here is no remark, and must not vanish.
    if (const std::string_view next = tokens_.peek(); opens(next) || is_printed_number(next)) {
      throw Error("{} has values outside an array's brackets on line {}. Paste the whole array, and nothing else.",
                  path_, tokens_.line());
    }
    for (int open = 1; open > 0;) {
      const std::string_view token = take_before_end();
      open += static_cast<int>(opens(token)) - static_cast<int>(closes(token));
    }
    return shape;
  }

  std::string_view take_before_end() {
    const std::string_view token = tokens_.take();
    if (token.empty()) throw Error("{} ends before its brackets close. Copy or write it again.", path_);
    return token;
  }

  Tokens tokens_;
  const std::string& path_;
  PrintedNumbers numbers_;
  bool is_network_tensor_ = false;
};

}  // namespace

bool starts_like_printed_array(std::string_view start) {
  Tokens tokens(start);
  int depth = 0;
  bool has_list = false;
  for (; tokens.at_call() || opens(tokens.peek()); ++depth) {
    if (tokens.at_call()) has_list = lower_case(tokens.take()).ends_with("tensor") || has_list;
    has_list = tokens.take() == "[" || has_list;
  }
  const std::string_view first = tokens.take();
  if (!has_list || (!is_printed_number(first) && first != "null" && first != "None")) return false;
  if (depth > 1) return true;
  // MATLAB ends rows with semicolons, and a log may have "[0] 1.5".
  std::string_view token = tokens.take();
  while (is_printed_number(token)) token = tokens.take();
  if (token == "]") return tokens.peek().empty() || tokens.peek() == "[";
  return token.find(';') == std::string_view::npos;
}

Reader read_printed_array(std::string_view text, const std::string& path) { return ArrayParser(text, path).read(); }

}  // namespace whydiff::formats
