#include "formats/openvino_dump.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <tuple>

#include "core/error.h"
#include "formats/facts.h"
#include "formats/kind.h"
#include "formats/openvino_cpu.h"
#include "formats/openvino_gpu.h"

namespace whydiff::formats {
namespace {

/// What a file's name says.
struct Port {
  enum class Use : std::uint8_t { output, input, internal };

  /// In lower case.
  std::string type;
  std::string layer;
  Use use = Use::output;
  std::int64_t number = 0;
  /// The layer's place in the execution order, which only the CPU plugin gives.
  std::optional<std::int64_t> place;
  std::int64_t network = 0;
  std::optional<std::int64_t> iteration;
  TensorEntry entry;
};

std::optional<std::int64_t> whole_number(std::string_view digits) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(number) : std::nullopt;
}

/// Removes `<word><number>_` from the start.
std::optional<std::int64_t> take_first(std::string_view& text, std::string_view word) {
  const std::size_t end = text.starts_with(word) ? text.find('_', word.size()) : std::string_view::npos;
  const auto number =
      end == std::string_view::npos ? std::nullopt : whole_number(text.substr(word.size(), end - word.size()));
  if (number) text.remove_prefix(end + 1);
  return number;
}

/// Removes `<word><number>` from the end.
std::optional<std::int64_t> take_last(std::string_view& text, std::string_view word) {
  const std::size_t start = text.find_last_not_of(kDigits) + 1;
  const auto number = text.substr(0, start).ends_with(word) ? whole_number(text.substr(start)) : std::nullopt;
  if (number) text = text.substr(0, start - word.size());
  return number;
}

bool take_port(std::string_view& text, std::string_view word, Port::Use use, Port& port) {
  const std::optional<std::int64_t> number = take_last(text, word);
  if (number) std::tie(port.use, port.number) = std::pair(use, *number);
  return number.has_value();
}

void name_layer(std::string_view text, Port& port) {
  const std::size_t gap = text.find('_');
  port.type = lower_case(text.substr(0, gap));
  port.layer = gap == std::string_view::npos || gap + 1 == text.size() ? text : text.substr(gap + 1);
}

/// `#<place>_<type>_<layer>[_iter<n>]_<in, out or blb><port>`
std::optional<Port> parse_cpu_name(std::string_view text) {
  Port port;
  port.place = take_first(text, "#");
  if (!port.place ||
      !(take_port(text, "_out", Port::Use::output, port) || take_port(text, "_in", Port::Use::input, port) ||
        take_port(text, "_blb", Port::Use::internal, port))) {
    return std::nullopt;
  }
  port.iteration = take_last(text, "_iter");
  name_layer(text, port);
  return port;
}

/// `[program<n>_]network<n>_[<iteration>_]<type>_<layer>_<src or dst><port>`
std::optional<Port> parse_gpu_name(std::string_view text) {
  Port port;
  take_first(text, "program");
  const std::optional<std::int64_t> network = take_first(text, "network");
  if (!network) return std::nullopt;
  text = without_gpu_layout(text);
  port.network = *network;
  port.iteration = take_first(text, "");
  if (!take_port(text, "_dst", Port::Use::output, port) && !take_port(text, "_src", Port::Use::input, port) &&
      !take_port(text, "_intermediates_", Port::Use::internal, port) &&
      !take_port(text, "_updated_src_", Port::Use::internal, port)) {
    return std::nullopt;
  }
  name_layer(text, port);
  return port;
}

bool is_cpu_file(const std::string& path) { return lower_case(path).ends_with(".ieb"); }

/// Weights, scratch memory, and copies in another layout, none of which is a result of the model.
bool is_plugins_own(const Port& port) {
  return port.use == Port::Use::internal || port.type == "constant" || port.type == "reorder" ||
         port.layer.find("_cldnn_") != std::string::npos;
}

/// Undoes what reading an ONNX model adds to the names.
void restore_names(std::vector<Port>& ports) {
  constexpr std::string_view kBeforeBias = "_WithoutBiases";
  std::set<std::string> layers;
  std::set<std::string> results;
  for (Port& port : ports) {
    std::string_view layer = port.layer;
    const bool is_result = port.type == "result" || port.type == "output";
    if (is_result && take_last(layer, "_sink_port_")) port.entry.role = Role::output;
    if (port.type == "parameter") port.entry.role = Role::input;
    port.layer.resize(layer.size());
    // The CPU plugin's node for a result has only an input.
    if (port.type == "output") port.use = Port::Use::output;
    if (port.use != Port::Use::output) continue;
    layers.insert(port.layer);
    if (is_result) results.insert(port.layer);
  }
  // The layer that makes an output has its name too.
  std::erase_if(ports, [&](const Port& port) {
    return port.use == Port::Use::output && results.contains(port.layer) && port.type != "result" &&
           port.type != "output";
  });
  for (Port& port : ports) {
    if (!port.layer.ends_with(kBeforeBias)) continue;
    std::string whole = port.layer.substr(0, port.layer.size() - kBeforeBias.size());
    if (!whole.empty() && !layers.contains(whole)) port.layer = std::move(whole);
  }
}

Part inference_of(std::vector<Port> ports, bool lists_operands) {
  restore_names(ports);
  std::ranges::stable_sort(ports, {}, [](const Port& port) {
    return std::tuple(port.place, std::string_view(port.layer), port.use == Port::Use::output, port.number);
  });
  Part part{.source = {.ordered = std::ranges::all_of(ports, [](const Port& port) { return port.place.has_value(); })},
            .clues = {.is_rewritten = true}};
  std::set<std::string> several_outputs;
  for (const Port& port : ports) {
    if (port.use == Port::Use::output && port.number > 0) several_outputs.insert(port.layer);
  }
  const bool has_outputs = std::ranges::count(ports, Port::Use::output, &Port::use) > 0;
  for (Port& port : ports) {
    const bool is_output = port.use == Port::Use::output;
    if (!is_output) port.entry.role = Role::unknown;
    if (!is_output && part.source.ordered) part.clues.operands.push_back({port.layer, port.number, port.entry});
    if (!is_output && !lists_operands && has_outputs) continue;
    port.entry.name = is_output && !several_outputs.contains(port.layer)
                          ? port.layer
                          : fmt::format("{}_{}_{}", port.layer, is_output ? "output" : "input", port.number);
    port.entry.index = port.place;
    part.source.entries.push_back(std::move(port.entry));
  }
  return part;
}

}  // namespace

bool is_openvino_gpu_name(std::string_view file) {
  return (file.starts_with("program") || file.starts_with("network")) &&
         (file.ends_with(".txt") || file.ends_with(".bin")) && parse_gpu_name(stem_of(file));
}

TensorEntry openvino_entry(const std::string& path) {
  if (is_cpu_file(path)) return ieb_entry(stem_of(path), path, std::make_shared<const IebNumbering>(Names{}));
  return gpu_entry(stem_of(path), path);
}

std::vector<Part> open_openvino_files(const Names& paths, bool lists_operands, Facts& notes) {
  const auto numbering = std::make_shared<const IebNumbering>(paths);
  std::map<std::pair<std::int64_t, std::optional<std::int64_t>>, std::vector<Port>> inferences;
  Names padded;
  for (const std::string& path : paths) {
    const std::string stem = stem_of(path);
    Port port = (is_cpu_file(path) ? parse_cpu_name(stem) : parse_gpu_name(stem)).value_or(Port{"", stem});
    if (is_plugins_own(port)) continue;
    if (!is_cpu_file(path) && has_unstated_padding(path)) {
      if (port.use == Port::Use::output) padded.push_back(path);
      continue;
    }
    port.entry = is_cpu_file(path) ? ieb_entry("", path, numbering) : gpu_entry("", path);
    inferences[{port.network, port.iteration}].push_back(std::move(port));
  }
  if (!padded.empty()) notes.emplace_back(FormatFact{format_facts::UnstatedPadding{padded}});
  if (inferences.empty()) {
    throw Error(
        "{} and the files beside it hold no layer's result that can be read. Dump all layers, on the GPU as text.",
        paths[0]);
  }
  // Constants are folded first: on the GPU by network 0, and on the CPU before iterations are counted.
  const auto last = inferences.rbegin()->first;
  std::erase_if(inferences, [&](const auto& inference) {
    return (inference.first.first == 0 && last.first != 0) || (!inference.first.second && last.second);
  });
  const bool has_several_networks = inferences.begin()->first.first != last.first;
  std::vector<Part> parts;
  for (auto& [key, ports] : inferences) {
    Part& part = parts.emplace_back(inference_of(std::move(ports), lists_operands));
    if (inferences.size() == 1) break;
    part.is_run = true;
    if (has_several_networks) part.path.push_back(fmt::format("network{}", key.first));
    part.path.push_back(fmt::format("iteration_{}", key.second.value_or(0)));
  }
  return parts;
}

}  // namespace whydiff::formats
