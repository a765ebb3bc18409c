#include "formats/json_scanner.h"

#include <charconv>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/text.h"
#include "formats/bounds.h"

namespace whydiff::formats {
namespace {

bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

bool ends_word(char c) {
  return is_space(c) || c == ',' || c == ']' || c == '}' || c == '[' || c == '{' || c == ':' || c == '"';
}

}  // namespace

JsonScanner::JsonScanner(std::string_view text, const std::string& origin) : text_(text), origin_(origin) {}

char JsonScanner::peek() {
  while (at_ < text_.size() && is_space(text_[at_])) ++at_;
  return at_ < text_.size() ? text_[at_] : '\0';
}

bool JsonScanner::take(char token) {
  if (peek() != token) return false;
  ++at_;
  return true;
}

void JsonScanner::for_each(char open, char close, const std::function<void()>& visit) {
  if (!take(open)) refuse();
  if (++depth_ > kMaxJsonDepth) {
    throw Error("{} is nested more than {} deep, which no dump is. Check the path.", origin_, kMaxJsonDepth);
  }
  if (!take(close)) {
    do {
      visit();
    } while (take(','));
    if (!take(close)) refuse();
  }
  --depth_;
}

void JsonScanner::for_each_item(const std::function<void()>& visit) { for_each('[', ']', visit); }

void JsonScanner::for_each_member(const std::function<void(const std::string&)>& visit) {
  for_each('{', '}', [&] {
    const std::string key = string();
    if (!take(':')) refuse();
    visit(key);
  });
}

std::string JsonScanner::string() {
  const std::string_view raw = raw_string();
  if (raw.find('\\') == std::string_view::npos) return std::string(raw);
  const auto value = nlohmann::json::parse(raw.data() - 1, raw.data() + raw.size() + 1, nullptr, false);
  if (!value.is_string()) refuse();
  return value.get<std::string>();
}

std::string_view JsonScanner::raw_string(std::size_t likely_length) {
  if (!take('"')) refuse();
  const std::size_t begin = at_;
  if (likely_length < text_.size() - begin && text_[begin + likely_length] == '"') at_ += likely_length;
  for (bool escaped = true; escaped; ++at_) {
    at_ = std::min(text_.find('"', at_), text_.size());
    if (at_ == text_.size()) refuse();
    escaped = (at_ - 1 - text_.find_last_not_of('\\', at_ - 1)) % 2 == 1;
  }
  return text_.substr(begin, at_ - 1 - begin);
}

std::string_view JsonScanner::word() {
  peek();
  const std::size_t begin = at_;
  while (at_ < text_.size() && !ends_word(text_[at_])) ++at_;
  if (at_ == begin) refuse();
  return text_.substr(begin, at_ - begin);
}

std::int64_t JsonScanner::integer() {
  const std::string_view digits = word();
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size()) refuse();
  return number;
}

std::string_view JsonScanner::skip() {
  const char first = peek();
  const std::size_t begin = at_;
  switch (first) {
    case '{': for_each_member([&](const std::string&) { skip(); }); break;
    case '[': for_each_item([&] { skip(); }); break;
    case '"': raw_string(); break;
    default: word();
  }
  return text_.substr(begin, at_ - begin);
}

std::string_view JsonScanner::skip_past(std::string_view mark) {
  const std::size_t begin = at_;
  at_ = std::min(text_.find(mark, at_), text_.size());
  if (at_ == text_.size()) refuse();
  at_ += mark.size();
  return text_.substr(begin, at_ - begin);
}

std::string_view JsonScanner::rest() {
  peek();
  return text_.substr(at_);
}

void JsonScanner::expect_end() {
  if (!rest().empty()) refuse();
}

void JsonScanner::refuse() const {
  if (at_ == text_.size()) throw Error("{} is truncated. Copy or write it again.", origin_);
  throw Error("{} is damaged: its JSON has something unexpected at byte {}. Write it again.", origin_,
              with_commas(at_));
}

}  // namespace whydiff::formats
