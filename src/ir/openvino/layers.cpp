#include "ir/openvino/layers.h"

#include <algorithm>
#include <charconv>

#include "ir/openvino/rules.h"

namespace whydiff::openvino {
namespace {

constexpr const char* kDomain = "openvino";

std::optional<double> real_in(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

/// Nothing if the text is not of that kind.
std::optional<Attribute> parsed(std::string_view kind, const std::string& text) {
  if (kind == "int") return integer_in(text);
  if (kind == "ints") return integers_in(text);
  if (kind == "real") return real_in(text);
  if (kind == "text") return text;
  std::string word = lower_case(text);
  if (kind == "word") return word;
  if (kind == "words") return items_in(word);
  if (kind == "type") {
    const std::optional<DType> type = type_named(word);
    return type ? Attribute(static_cast<std::int64_t>(*type)) : Attribute();
  }
  if (word == "true" || word == "1") return std::int64_t{1};
  if (word == "false" || word == "0") return std::int64_t{0};
  return std::nullopt;
}

/// False if the layer has one that the rule does not know.
bool import_attributes(const Rule& rule, Import& import) {
  const Names known = split(rule.attributes, ' ');
  for (const pugi::xml_attribute attribute : import.layer.data().attributes()) {
    const std::string name = attribute.name();
    if (name == "auto_broadcast") {
      // Operands of one shape come to the same under NumPy's rule.
      if (const std::string way = lower_case(attribute.value()); way == "numpy" || way == "none") continue;
      return false;
    }
    const auto entry = std::ranges::find_if(known, [&](const std::string& one) { return one.starts_with(name + ":"); });
    if (entry == known.end()) return false;
    const Names kind_and_name = split(entry->substr(name.size() + 1), '>');
    if (kind_and_name[0] == "unused") continue;
    const std::optional<Attribute> value = parsed(kind_and_name[0], attribute.value());
    if (!value) throw damaged(import.surroundings.path, import.layer.xml, fmt::format("has a bad {}", name));
    import.node.attributes[kind_and_name.size() > 1 ? kind_and_name[1] : name] = *value;
  }
  return true;
}

}  // namespace

Node node_for(const Layer& layer, const Surroundings& surroundings) {
  const std::string type(layer.type());
  const std::string name = layer.name().empty() ? type + ":" + layer.outputs[0] : layer.name();
  const std::string opset = layer.xml.attribute("version").value();
  Node node{name, type, fmt::format("{}.{}", kDomain, opset), layer.inputs, layer.outputs, {}, {}, {name, type}};
  constexpr std::string_view kPrefix = "opset";
  const std::string number = opset.starts_with(kPrefix) ? opset.substr(kPrefix.size()) : "";
  const std::span<const Rule> all = rules();
  const auto rule = std::ranges::find_if(all, [&](const Rule& one) {
    return one.type == type && std::ranges::count(split(one.versions, ','), number) > 0;
  });
  if (rule == all.end()) return node;

  Import import{layer, surroundings, integer_in(number).value_or(0), node};
  import.node.domain = rule->op_type.empty() ? kDomain : "";
  if (!rule->op_type.empty()) import.node.op_type = rule->op_type;
  const bool is_understood = import_attributes(*rule, import) && (rule->adapt == nullptr || rule->adapt(import));
  return is_understood ? import.node : node;
}

bool is_known(const Node& node) { return node.domain.empty() || node.domain == kDomain; }

}  // namespace whydiff::openvino
