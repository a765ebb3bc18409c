#include "arguments.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "core/error.h"
#include "runtime/secrets.h"
#include "runtime/spec_syntax.h"

namespace whydiff {
namespace {

constexpr const char* kExamples = R"(Where to start:
  NaN or a wrong answer on a device      whydiff run model.onnx --target openvino:NPU
  The same, with tensors saved from it   whydiff compare cpu/ npu/ --model model.onnx
  Will the model work in f16?            whydiff run model.onnx --target emulate:f16
  It overflows in f16                    whydiff fix model.onnx --input samples/ -o model.f16.onnx
  int8 lost accuracy                     whydiff run model.onnx --target-model model.int8.onnx
  Different text on the GPU              whydiff generate model.gguf --target llama:Vulkan0
  It fails after a few requests          whydiff soak model.onnx --target openvino:NPU
  OpenCL or Vulkan finds no device       whydiff doctor
  A simulation differs between GPUs      whydiff compare a.npy b.npy --time-axis 0
  torch.compile changes the result       whydiff.torch, in Python

Each command has its own --help, with defaults in parentheses.

Exit status: 0 pass, 1 fail, 2 inconclusive or an error.)";

/// CLI11 quotes the arguments that it does not expect.
std::string with_specs_shown(std::string message, const Names& words) {
  for (const std::string& word : words) {
    if (word.find(kConfigPrefix) == std::string::npos && word.find("via=") == std::string::npos) continue;
    // A value may be quoted without its `--flag=`.
    const std::string spec = word.starts_with("--") ? cut_at('=', word).second : word;
    const std::string shown = shown_spec(spec);
    for (std::size_t at = 0; !spec.empty() && (at = message.find(spec, at)) != std::string::npos; at += shown.size()) {
      message.replace(at, spec.size(), shown);
    }
  }
  return message;
}

}  // namespace

Flag Flag::required() const { return Flag(option_->required()); }

Flag Flag::between(double low, double high) const {
  // CLI11's own range check lets NaN through.
  return Flag(option_->check([=](const std::string& text) {
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    const bool fits = !text.empty() && *end == '\0' && value >= low && value <= high;
    return fits ? "" : fmt::format("{} is not between {:g} and {:g}", text, low, high);
  }));
}

Flag Flag::one_of(const Names& values) const {
  option_->transform(CLI::IsMember(values, CLI::ignore_case).description(""));
  // A long list would push the help aside, so a flag with one names its value and lists them in its help.
  if (option_->get_type_name().empty()) option_->type_name(joined(values, "|"));
  return *this;
}

Flag Flag::split_at(char separator) const { return Flag(option_->delimiter(separator)); }

Flag Flag::needs(Flag other) const { return Flag(option_->needs(other.option_)); }

Flag Flag::excludes(Flag other) const { return Flag(option_->excludes(other.option_)); }

Flag Flag::group(const std::string& heading) const { return Flag(option_->group(heading)); }

Flag Syntax::add(const std::string& names, const std::string& value_name, const std::string& help,
                 const Destination& destination) const {
  CLI::Option* option = std::visit(
      [&]<typename T>(const T& place) {
        if constexpr (std::is_same_v<T, bool*>) {
          return app_->add_flag(names, *place, help);
        } else if constexpr (std::is_pointer_v<T>) {
          return app_->add_option(names, *place, help);
        } else {
          return app_->add_option_function<std::string>(names, place, help);
        }
      },
      destination);
  if (option->nonpositional()) option->allow_extra_args(false);
  return Flag(option->type_name(value_name));
}

void Syntax::footer(const std::string& text) const { app_->footer(text); }

Arguments parse_arguments(const Names& words) {
  CLI::App app("Why does this device give a different answer from that one?", "whydiff");
  app.set_version_flag("--version", "whydiff " WHYDIFF_VERSION);
  app.require_subcommand(0, 1);
  // Else a path that starts with a slash would be an option there.
  app.allow_windows_style_options(false);
  app.get_formatter()->column_width(34);
  std::vector<Arguments> choices;
  Names names;
  for (const auto make : {run_command, compare_command, generate_command, dump_command, inspect_command, advise_command,
                          fix_command, soak_command, doctor_command, kernel_command}) {
    Arguments choice{make()};
    choice.command->declare(Syntax(app.add_subcommand(choice.command->name, choice.command->summary)),
                            *choice.settings);
    names.push_back(choice.command->name);
    choices.push_back(std::move(choice));
  }
  app.footer(kExamples);
  try {
    app.parse(Names(words.rbegin(), words.rend() - (words.empty() ? 0 : 1)));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return {};
  } catch (const CLI::ParseError& error) {
    const std::string command = app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name() + " ";
    throw Error("{} See `whydiff {}--help`.", as_sentence(with_specs_shown(error.what(), words)), command);
  }
  for (Arguments& choice : choices) {
    if (app.got_subcommand(choice.command->name)) return std::move(choice);
  }
  throw Error("give a command: {}. See `whydiff --help`.", joined(names, ", "));
}

bool wants_json_output(const Names& words) {
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (word == "--json=-" || (word == "--json" && i + 1 < words.size() && words[i + 1] == "-")) return true;
  }
  return false;
}

}  // namespace whydiff
