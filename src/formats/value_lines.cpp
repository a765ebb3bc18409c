#include "formats/value_lines.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "formats/bounds.h"
#include "formats/numbers.h"
#include "platform/encoding.h"

namespace whydiff::formats {
namespace {

constexpr std::string_view kBlanksAndBreaks = " \t\r\n";

}  // namespace

ValueLines::ValueLines(std::string path) : path_(std::move(path)), file_(path_) {
  if (std::ssize(file_.text()) > kMaxDecodedBytes) {
    throw Error("{} is above the limit of {} GiB for text. Dump it in binary.", path_, kMaxDecodedBytes >> 30);
  }
  std::string_view text = decode_text(file_.text(), path_, storage_);
  text.remove_prefix(std::min(text.find_first_not_of(kBlanksAndBreaks), text.size()));
  heading_ = text.substr(0, text.find_first_of("\r\n"));
  body_ = text.substr(heading_.size());
}

Tensor ValueLines::values(std::int64_t count, bool are_integers) const {
  PrintedNumbers numbers;
  for (std::size_t at = 0; (at = body_.find_first_not_of(kBlanksAndBreaks, at)) != std::string_view::npos;) {
    const std::string_view word = body_.substr(at, body_.find_first_of(kBlanksAndBreaks, at) - at);
    if (!numbers.add(word)) refuse_cell(word, path_, 1 + std::count(body_.begin(), body_.begin() + at, '\n'));
    at += word.size();
  }
  const auto found = static_cast<std::int64_t>(numbers.size());
  if (found < count) {
    throw Error("{} is truncated: it has {} of {}. Copy or write it again.", path_, with_commas(found),
                counted(count, "value"));
  }
  if (found > count) {
    throw Error("{} has {} where its first line says {}. Dump it again, as text that is not raw.", path_,
                counted(found, "value"), with_commas(count));
  }
  if (are_integers && numbers.are_whole()) return numbers.finish({count})->load();
  Tensor values = Tensor::uninitialized(DType::f64, {count});
  for (std::int64_t i = 0; i < count; ++i) values.writable<double>()[i] = numbers[i];
  return values;
}

}  // namespace whydiff::formats
