#include "align/map_file.h"

#include <toml++/toml.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/text.h"
#include "formats/bounds.h"
#include "formats/numbers.h"
#include "formats/untyped.h"
#include "platform/encoding.h"

namespace whydiff {
namespace {

constexpr std::int64_t kVersion = 1;
/// Room for a scale for each channel of a large model.
constexpr std::int64_t kMaxMapBytes = 64 << 20;
/// toml++ makes a table of each part of a dotted key, and recurses through them without a limit.
constexpr std::int64_t kMaxKeyDots = 256;

class MapReader {
 public:
  explicit MapReader(const std::string& path) : path_(path) {}

  MapFile read(const toml::table& document) const {
    if (const toml::node* version = document.get("version"); version && version->value<std::int64_t>() != kVersion) {
      refuse(*version, fmt::format("this whydiff reads maps of version {}. Upgrade whydiff", kVersion));
    }
    MapFile map;
    for (const auto& [key, node] : document) {
      if (key == "version") continue;
      if (key != "reference" && key != "target") {
        refuse(node, fmt::format("\"{}\" is unknown. Start each rule with [[target]] or [[reference]]", key.str()));
      }
      std::vector<Rule>& rules = key == "target" ? map.target : map.reference;
      for (const toml::node* item : items_of(node)) rules.push_back(rule_from(*item));
    }
    return map;
  }

 private:
  [[noreturn]] void refuse(const toml::node& node, std::string_view reason) const {
    throw Error("{}, line {}: {}.", path_, node.source().begin.line, reason);
  }

  template <typename T>
  T required(std::optional<T> value, const toml::node& node, std::string_view advice) const {
    if (!value) refuse(node, advice);
    return *value;
  }

  /// One value stands for a list of one.
  static std::vector<const toml::node*> items_of(const toml::node& node) {
    if (!node.is_array()) return {&node};
    std::vector<const toml::node*> items;
    for (const toml::node& item : *node.as_array()) items.push_back(&item);
    return items;
  }

  std::vector<double> numbers(const toml::node& node) const {
    std::vector<double> values;
    for (const toml::node* item : items_of(node)) values.push_back(item->value_or<double>(NAN));
    if (values.empty() || !std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) {
      refuse(node, "give a number without quotes, or a list with one for each channel");
    }
    return values;
  }

  Shape extents(const toml::node& node) const {
    constexpr std::string_view kAdvice = "give a list of whole numbers, such as [1, 224, 224, 3]";
    if (node.is_string()) return required(formats::shape_from(node.as_string()->get()), node, kAdvice);
    Shape shape;
    for (const toml::node* item : items_of(node)) {
      shape.push_back(item->value_or(std::int64_t{-1}));
      if (shape.back() < 0 || shape.size() > formats::kMaxRank) refuse(node, kAdvice);
    }
    return shape;
  }

  Rule rule_from(const toml::node& table) const {
    if (!table.is_table()) refuse(table, "start each rule with [[target]] or [[reference]]");
    Rule rule;
    for (const auto& [key, node] : *table.as_table()) {
      const auto text = [this, &value = node] {
        return required(value.value<std::string>(), value, "put the value in quotes");
      };
      if (key == "name") {
        rule.name = text();
      } else if (key == "partner") {
        rule.partner = text();
      } else if (key == "dtype") {
        rule.dtype = required(formats::dtype_spelled(text()), node, "give a type such as f32, f16, bf16, i8 or u8");
      } else if (key == "layout") {
        rule.layout = required(layout_named(text()), node, "give NCHW, NHWC, NC1HWC0, NDC1HWC0, FRACTAL_NZ or plain");
      } else if (key == "shape" || key == "transpose") {
        (key == "shape" ? rule.shape : rule.transpose) = extents(node);
      } else if (key == "scale" || key == "zero_point") {
        (key == "scale" ? rule.scale : rule.zero_point) = numbers(node);
      } else if (key == "axis") {
        rule.axis = required(node.value<std::int64_t>(), node, "give a whole number");
      } else if (key == "ignore") {
        rule.ignore = required(node.value<bool>(), node, "give true or false");
      } else {
        refuse(node, fmt::format("\"{}\" is unknown. The keys are name, partner, dtype, shape, transpose, layout, "
                                 "scale, zero_point, axis and ignore",
                                 key.str()));
      }
    }
    return rule;
  }

  const std::string& path_;
};

}  // namespace

MapFile read_map_file(const std::string& path) {
  const File file = File::open(path);
  if (file.size() > kMaxMapBytes) throw Error("{} is above {} MiB. Check the path.", path, kMaxMapBytes >> 20);
  const std::string text = read_text(file);
  std::int64_t dots = 0;
  for (const char c : text) {
    dots = c == '\n' || c == ',' ? 0 : dots + (c == '.');
    if (dots > kMaxKeyDots) throw Error("{} is nested more than {} deep. Check the path.", path, kMaxKeyDots);
  }
  try {
    return MapReader(path).read(toml::parse(text));
  } catch (const toml::parse_error& error) {
    throw Error("{}, line {}: {}. A map is TOML.", path, error.source().begin.line, error.description());
  }
}

std::optional<formats::Layout> layout_named(std::string_view name) {
  using enum formats::Layout;
  for (const formats::Layout layout : {plain, channels_last, channels_first, blocked, blocked_slices, fractal_nz}) {
    if (lower_case(name) == lower_case(name_of(layout))) return layout;
  }
  return std::nullopt;
}

}  // namespace whydiff
