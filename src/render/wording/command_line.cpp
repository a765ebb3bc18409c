#include "render/wording/command_line.h"

#include <fmt/format.h>

#include "core/text.h"
#include "platform/system.h"
#include "render/page.h"

namespace whydiff {

CommandLine& CommandLine::only_if(bool is_possible) {
  is_possible_ = is_possible_ && is_possible;
  return *this;
}

CommandLine& CommandLine::add(const std::string& word) {
  text_ += " " + shell_word(word);
  return only_if(printable(word) == word);
}

CommandLine& CommandLine::path(const std::string& path) {
  return path.empty() ? *this : add(path.starts_with('-') ? "./" + path : path);
}

CommandLine& CommandLine::flag(std::string_view name, const std::string& value) {
  if (value.empty()) return *this;
  if (name == "-o") return add("-o").path(value);
  // By itself, such a value would be read as a flag.
  return value.starts_with('-') ? add(fmt::format("{}={}", name, value)) : add(std::string(name)).add(value);
}

CommandLine& CommandLine::number(std::string_view name, double value, double usual) {
  return value == usual ? *this : flag(name, fmt::format("{}", value));
}

CommandLine& CommandLine::models(const Invocation& given) {
  return path(given.model).flag("--target-model", given.target_model);
}

CommandLine& CommandLine::reference(const Invocation& given) {
  return flag("--reference", given.reference).only_if(!given.reference_has_secrets);
}

CommandLine& CommandLine::target(const Invocation& given) {
  return flag("--target", given.target).only_if(!given.target_has_secrets);
}

CommandLine& CommandLine::inputs(const Invocation& given) {
  const InputRequest& inputs = given.inputs;
  for (const std::string& input : inputs.inputs) flag("--input", input);
  for (const std::string& shape : inputs.shapes) flag("--shape", shape);
  if (inputs.seed != 0) flag("--seed", std::to_string(inputs.seed));
  flag("--input-layout", inputs.layout).flag("--input-dtype", inputs.dtype);
  flag("--mean", joined(inputs.images.mean, ",")).flag("--scale", joined(inputs.images.scale, ","));
  if (inputs.images.channel_order != Preprocessing().channel_order)
    flag("--channel-order", inputs.images.channel_order);
  return only_if(!given.has_inputs_in_memory);
}

CommandLine& CommandLine::prompts(const Invocation& given) {
  for (const std::string& prompt : given.prompts) flag("--prompt", prompt).only_if(!prompt.empty());
  flag("--prompt-ids", fmt::format("{}", fmt::join(given.prompt_ids, ",")));
  if (given.max_kl) flag("--max-kl", fmt::format("{}", *given.max_kl));
  if (given.max_mean_kl) flag("--max-mean-kl", fmt::format("{}", *given.max_mean_kl));
  return *this;
}

CommandLine& CommandLine::limits(const Invocation& given) {
  const Requirement& asked = given.options.requirement;
  const Requirement usual;
  return number("--min-cosine", asked.min_cosine, usual.min_cosine)
      .number("--max-relative-l2", asked.max_relative_l2, usual.max_relative_l2)
      .number("--max-mismatch", asked.max_mismatch, usual.max_mismatch)
      .number("--atol", asked.atol, usual.atol);
}

CommandLine& CommandLine::resources(const Invocation& given) {
  const auto mebibytes = [](const Options& options) { return static_cast<double>(options.memory) / (1 << 20); };
  const Options usual;
  return number("--timeout", given.options.timeout, usual.timeout)
      .number("--memory", mebibytes(given.options), mebibytes(usual));
}

CommandLine repeated(const std::string& command, const Invocation& given) {
  const auto type = [](const std::optional<DType>& dtype) { return dtype ? std::string(name_of(*dtype)) : ""; };
  CommandLine line(command);
  if (command == "compare") {
    line.path(given.reference).path(given.target).flag("--model", given.model);
    line.flag("--target-model", given.target_model).flag("--map", given.map).flag("--dtype", type(given.dtype));
    line.only_if(!given.has_dump_in_memory && !given.reference_has_secrets && !given.target_has_secrets);
  } else {
    line.models(given).reference(given).target(given);
  }
  if (command == "generate")
    return line.prompts(given).flag("--tokens", given.tokens ? std::to_string(*given.tokens) : "").resources(given);
  line.inputs(given).flag("--precision", type(given.options.precision));
  return line.flag("--output-nodes", joined(given.options.output_nodes, ";")).limits(given).resources(given);
}

}  // namespace whydiff
