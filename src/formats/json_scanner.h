#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace whydiff::formats {

/// Walks through JSON without building anything, so that gigabytes of values are passed over. Unlike a strict
/// parser, it lets through the bare nan and inf that trtexec writes. Bad syntax throws an Error that names the origin.
class JsonScanner {
 public:
  JsonScanner(std::string_view text, const std::string& origin);

  /// The first character of the next value, or 0 at the end.
  char peek();
  /// `visit` must consume the value.
  void for_each_member(const std::function<void(const std::string& key)>& visit);
  void for_each_item(const std::function<void()>& visit);
  std::string string();
  /// What lies between the quotes, escapes and all. If `likely_length` ends at a quote, the rest is not looked at.
  std::string_view raw_string(std::size_t likely_length = 0);
  /// A number or a bare word.
  std::string_view word();
  std::int64_t integer();
  /// Returns the value's text.
  std::string_view skip();
  /// For text that is not JSON. Returns what was passed, the mark included.
  std::string_view skip_past(std::string_view mark);
  /// From the next value on.
  std::string_view rest();
  void expect_end();

  [[noreturn]] void refuse() const;

 private:
  bool take(char token);
  void for_each(char open, char close, const std::function<void()>& visit);

  std::string_view text_;
  const std::string& origin_;
  std::size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace whydiff::formats
