#include "ir/ggml/gguf.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <filesystem>
#include <set>

#include "core/error.h"
#include "platform/file.h"

namespace whydiff::ggml {
namespace {

constexpr std::string_view kMagic = "GGUF";
/// Models have a few thousand tensors, some dozen keys, and a vocabulary and merges of under a million each.
constexpr std::uint64_t kMostTensors = 1 << 16;
constexpr std::uint64_t kMostKeys = 1 << 16;
constexpr std::uint64_t kMostListed = 1 << 24;
constexpr std::uint64_t kLongestName = 1 << 16;
constexpr std::uint64_t kLongestText = 1 << 26;
constexpr std::uint64_t kMostAxes = 4;
constexpr std::int64_t kUsualAlignment = 32;
constexpr std::int64_t kWidestAlignment = 1 << 30;

constexpr std::uint32_t kTruth = 7;
constexpr std::uint32_t kText = 8;
constexpr std::uint32_t kList = 9;
/// By their numbers in the file. A text and a list have none.
constexpr std::array<std::optional<DType>, 13> kNumberTypes{
    DType::u8, DType::i8,    DType::u16,   DType::i16, DType::u32, DType::i32, DType::f32,
    DType::u8, std::nullopt, std::nullopt, DType::u64, DType::i64, DType::f64};

class Reader {
 public:
  explicit Reader(const std::string& path) : path_(path) {
    const File file = File::open(path);
    size_ = file.size();
    if (size_ > 0) content_ = file.map(0, size_);
  }

  Gguf read() {
    if (size_ < kMagic.size() || take(kMagic.size()) != kMagic) throw Error("{} is not a GGUF file.", path_);
    const auto version = number<std::uint32_t>();
    if (version != 2 && version != 3) {
      throw Error("{} is GGUF of version {}, or big-endian. whydiff reads little-endian files of versions 2 and 3.",
                  path_, version);
    }
    const std::uint64_t tensors = within(number<std::uint64_t>(), kMostTensors, "tensors");
    const std::uint64_t keys = within(number<std::uint64_t>(), kMostKeys, "keys");
    Gguf file{path_};
    for (std::uint64_t i = 0; i < keys; ++i) {
      const std::string key(text(kLongestName));
      if (!file.metadata.emplace(key, metadatum()).second) refuse(fmt::format("the key \"{}\" stands twice", key));
    }
    std::vector<std::uint64_t> offsets;
    for (std::uint64_t i = 0; i < tensors; ++i) {
      file.weights.push_back(weight());
      offsets.push_back(number<std::uint64_t>());
    }
    const std::uint64_t alignment = alignment_in(file);
    const std::uint64_t start = (at_ + alignment - 1) / alignment * alignment;
    for (std::size_t i = 0; i < offsets.size(); ++i) map(file.weights[i], start, offsets[i], alignment);
    return file;
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const {
    throw Error("{} is damaged: {}. Download or convert it again.", path_, reason);
  }

  std::uint64_t within(std::uint64_t claimed, std::uint64_t limit, std::string_view what) const {
    if (claimed > limit) refuse(fmt::format("it claims {} {}, above the limit of {}", claimed, what, limit));
    return claimed;
  }

  std::string_view take(std::uint64_t bytes) {
    if (bytes > size_ - at_) refuse("it ends inside its header");
    at_ += bytes;
    return {reinterpret_cast<const char*>(content_.get()) + at_ - bytes, bytes};
  }

  template <typename T>
  T number() {
    T value;
    std::ranges::copy(take(sizeof value), reinterpret_cast<char*>(&value));
    return value;
  }

  std::string_view text(std::uint64_t limit) { return take(within(number<std::uint64_t>(), limit, "bytes of text")); }

  std::vector<double> numbers(std::uint32_t kind, std::uint64_t count) {
    const std::optional<DType> type = kind < kNumberTypes.size() ? kNumberTypes.at(kind) : std::nullopt;
    if (!type) refuse(fmt::format("a value has the type {}, which is unknown there", kind));
    const std::string_view bytes = take(count * size_of(*type));
    // The header is not aligned.
    Tensor stored = Tensor::uninitialized(*type, {static_cast<std::int64_t>(count)});
    std::ranges::copy(bytes, reinterpret_cast<char*>(stored.writable_data()));
    const Tensor wide = converted(stored, DType::f64);
    return {wide.values<double>().begin(), wide.values<double>().end()};
  }

  Metadatum metadatum() {
    const auto kind = number<std::uint32_t>();
    if (kind == kText) return std::string(text(kLongestText));
    if (kind != kList) {
      const double value = numbers(kind, 1)[0];
      if (kind == kTruth) return value != 0;
      return is_float(*kNumberTypes.at(kind)) || std::abs(value) > 0x1p53 ? Metadatum(value)
                                                                          : static_cast<std::int64_t>(value);
    }
    const auto item = number<std::uint32_t>();
    const auto count = number<std::uint64_t>();
    listed_ = within(listed_ + std::min(count, UINT64_MAX - listed_), kMostListed, "items in lists");
    if (item != kText) return numbers(item, count);
    for (std::uint64_t i = 0; i < count; ++i) text(kLongestText);
    return TextList{static_cast<std::int64_t>(count)};
  }

  Weight weight() {
    Weight weight{std::string(text(kLongestName))};
    if (!names_.insert(weight.name).second) refuse(fmt::format("the tensor \"{}\" stands twice", weight.name));
    weight.shape.resize(within(number<std::uint32_t>(), kMostAxes, "axes"));
    for (auto extent = weight.shape.rbegin(); extent != weight.shape.rend(); ++extent)
      *extent = static_cast<std::int64_t>(within(number<std::uint64_t>(), INT32_MAX, "values on one axis"));
    if (weight.shape.empty()) weight.shape = {1};
    const auto type = number<std::uint32_t>();
    weight.type = type_numbered(type);
    if (weight.type == nullptr)
      throw Error("in {}, \"{}\" has ggml's type {}, which whydiff does not know.", path_, weight.name, type);
    if (weight.shape.back() % weight.type->block != 0)
      refuse(fmt::format("a row of \"{}\" is no whole number of {} blocks", weight.name, weight.type->name));
    return weight;
  }

  std::uint64_t alignment_in(const Gguf& file) const {
    const auto stated = file.metadata.find("general.alignment");
    const auto* alignment =
        stated == file.metadata.end() ? &kUsualAlignment : std::get_if<std::int64_t>(&stated->second);
    if (alignment == nullptr || !(*alignment >= 8 && *alignment <= kWidestAlignment) ||
        !std::has_single_bit(static_cast<std::uint64_t>(*alignment))) {
      refuse("its alignment is no power of two from 8 up");
    }
    return static_cast<std::uint64_t>(*alignment);
  }

  void map(Weight& weight, std::uint64_t start, std::uint64_t offset, std::uint64_t alignment) const {
    Shape shape = weight.shape;
    shape.back() = weight.type->bytes_for(shape.back());
    double bytes = 1;
    for (const std::int64_t extent : shape) bytes *= static_cast<double>(extent);
    if (offset % alignment != 0) refuse(fmt::format("\"{}\" is not aligned", weight.name));
    if (static_cast<double>(start) + static_cast<double>(offset) + bytes > static_cast<double>(size_))
      refuse(fmt::format("it ends before the data of \"{}\" does", weight.name));
    weight.bytes = Tensor(DType::u8, shape, {content_, content_.get() + start + offset});
  }

  std::string path_;
  std::uint64_t size_ = 0;
  std::shared_ptr<const std::byte> content_;
  std::uint64_t at_ = 0;
  std::uint64_t listed_ = 0;
  std::set<std::string> names_;
};

}  // namespace

std::string Gguf::text(const std::string& key) const {
  const auto found = metadata.find(key);
  const auto* value = found == metadata.end() ? nullptr : std::get_if<std::string>(&found->second);
  return value == nullptr ? "" : *value;
}

bool is_gguf(const std::string& path) {
  if (lower_case(path).ends_with(".gguf")) return true;
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return false;
  const File file = File::open(path);
  std::string start(std::min<std::size_t>(kMagic.size(), file.size()), '\0');
  file.read(0, start.data(), start.size());
  return start == kMagic;
}

Gguf read_gguf(const std::string& path) {
  Gguf file = Reader(path).read();
  const auto stated = file.metadata.find("split.count");
  const auto* parts = stated == file.metadata.end() ? nullptr : std::get_if<std::int64_t>(&stated->second);
  if (parts == nullptr) return file;
  const auto ending = [&](int part) { return fmt::format("-{:05}-of-{:05}.gguf", part, *parts); };
  for (int part = 2; part <= *parts && path.ends_with(ending(1)); ++part) {
    const std::string other = path.substr(0, path.size() - ending(1).size()) + ending(part);
    std::ranges::move(Reader(other).read().weights, std::back_inserter(file.weights));
    file.parts.push_back(std::filesystem::path(other).filename().string());
  }
  return file;
}

}  // namespace whydiff::ggml
