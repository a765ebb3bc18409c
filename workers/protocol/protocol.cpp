#include "protocol/protocol.h"

#include <charconv>
#include <cstring>

namespace whydiff::protocol {
namespace {

/// The fields in their order, for either direction.
template <typename Coder, typename Record>
requires std::same_as<std::remove_const_t<Record>, TensorRecord>
void code(Coder& coder, Record& record) {
  coder(record.name);
  coder(record.type);
  coder(record.shape);
  coder(record.offset);
  coder(record.bytes);
}

template <typename Coder, typename Whole>
requires std::same_as<std::remove_const_t<Whole>, Message>
void code(Coder& coder, Whole& message) {
  coder(message.verb);
  coder(message.settings);
  coder(message.config);
  coder(message.names);
  coder(message.tensors);
  coder(message.bytes);
}

struct Writer {
  void operator()(std::int64_t number) { bytes.append(reinterpret_cast<const char*>(&number), sizeof number); }
  void operator()(const std::string& text) {
    (*this)(std::ssize(text));
    bytes += text;
  }
  void operator()(const Settings::value_type& setting) {
    (*this)(setting.first);
    (*this)(setting.second);
  }
  void operator()(const TensorRecord& record) { code(*this, record); }
  template <std::ranges::range List>
  void operator()(const List& list) {
    (*this)(std::ssize(list));
    for (const auto& item : list) (*this)(item);
  }

  std::string bytes;
};

/// Nothing is allocated on the word of a count, so memory grows only with the message.
struct Reader {
  template <std::integral Number>
  void operator()(Number& number) {
    std::int64_t stored = 0;
    std::memcpy(&stored, take(sizeof stored).data(), sizeof stored);
    number = static_cast<Number>(stored);
  }
  void operator()(std::string& text) { text = take(next<std::uint64_t>()); }
  void operator()(TensorRecord& record) { code(*this, record); }
  void operator()(Settings& settings) {
    for (auto left = next<std::uint64_t>(); left > 0; --left) (*this)(settings[next<std::string>()]);
  }
  template <typename Item>
  void operator()(std::vector<Item>& list) {
    for (auto left = next<std::uint64_t>(); left > 0; --left) list.push_back(next<Item>());
  }

  template <typename Item>
  Item next() {
    Item item{};
    (*this)(item);
    return item;
  }
  std::string_view take(std::uint64_t count) {
    if (count > rest.size()) throw Garbage();
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }

  std::string_view rest;
};

}  // namespace

std::string encode(const Message& message) {
  Writer writer{std::string(sizeof(std::uint64_t), '\0')};
  code(writer, message);
  const std::uint64_t length = writer.bytes.size() - sizeof length;
  std::memcpy(writer.bytes.data(), &length, sizeof length);
  return std::move(writer.bytes);
}

Message decode(std::string_view bytes) {
  Reader reader{bytes};
  Message message;
  code(reader, message);
  if (!reader.rest.empty()) throw Garbage();
  return message;
}

std::int64_t count_in(const Settings& settings, const std::string& key) {
  const std::string& text = settings.contains(key) ? settings.at(key) : key;
  std::int64_t count = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 0) throw Garbage();
  return count;
}

}  // namespace whydiff::protocol
