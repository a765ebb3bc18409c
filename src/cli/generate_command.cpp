#include <algorithm>
#include <charconv>

#include "commands/generate/generate.h"
#include "core/error.h"
#include "shared_flags.h"

namespace whydiff {
namespace {

constexpr const char* kMoreHelp = R"(  llama, llama:CPU, llama:Vulkan0
                               llama.cpp, for GGUF; keys: lib, threads, config.KEY (flash_attn, type_k, type_v,
                               n_gpu_layers, n_ubatch, n_ctx, offload_kqv, rope_freq_base, rope_freq_scale)

Examples:
  whydiff generate model.onnx --target openvino:GPU --prompt "Why is the sky blue?"
  whydiff generate model.gguf --target llama:Vulkan0,lib=llama.cpp/build/bin --tokens 300
  whydiff generate model-f16.gguf --target-model model-q4_k_m.gguf --html report.html)";

Tokens ids_in(std::string text) {
  // As Python prints a list.
  std::ranges::replace_if(
      text, [](char letter) { return letter == ',' || letter == '[' || letter == ']'; }, ' ');
  Tokens ids;
  for (const std::string& word : split(text, ' ')) {
    if (word.empty()) continue;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), ids.emplace_back());
    if (error != std::errc() || end != word.data() + word.size())
      throw Error("--prompt-ids takes whole numbers such as 1,2,3, and \"{}\" is none.", word);
  }
  return ids;
}

class GenerateCommand final : public Command {
 public:
  GenerateCommand() : Command("generate", "Say why a language model writes different text") {}

  void declare(const Syntax& syntax, Settings& settings) override {
    syntax.add("MODEL", "", "An ONNX decoder, or a GGUF file", &request_.model).required();
    syntax.add("--reference", "SPEC", "The runtime that you trust, which picks the tokens (exact; llama:CPU for GGUF)",
               [&](const std::string& spec) { request_.reference = spec; });
    syntax.add("--target", "SPEC", "The runtime and device to check (ort; llama for GGUF)",
               [&](const std::string& spec) { request_.target = spec; });
    syntax.add("--target-model", "FILE", "A quantized or converted copy of MODEL, for the target to run",
               &request_.target_model);
    const Flag text = syntax.add("--prompt", "TEXT", "The text to continue",
                                 [&](const std::string& prompt) { request_.prompt = prompt; });
    syntax.add("--prompt-ids", "1,2,3", "The prompt as token ids", [&](const std::string& ids) { ids_ = ids; })
        .excludes(text);
    syntax.add("--tokens", "N", fmt::format("How many tokens to generate ({})", request_.tokens), &request_.tokens);
    syntax
        .add("--max-kl", "X", fmt::format("Limit on the KL divergence at any token, in nats ({})", request_.max_kl),
             &request_.max_kl)
        .between(0, 1e6);
    syntax.add("--repro", "DIR", "Write a reproducer of the root cause to this new or empty folder",
               &settings.options.reproducer);
    add_report_flags(syntax, settings);
    add_resource_flags(syntax, settings);
    syntax.footer(kSpecHelp + kMoreHelp);
  }

  Names inputs() const override {
    return followed_by({request_.model, request_.target_model},
                       paths_in_specs({request_.reference.value_or(""), request_.target.value_or("")}));
  }

  CommandResult execute(const Settings& settings) override {
    if (ids_) request_.prompt_ids = ids_in(*ids_);
    return generate(request_, settings.options);
  }

 private:
  GenerateRequest request_;
  std::optional<std::string> ids_;
};

}  // namespace

std::unique_ptr<Command> generate_command() { return std::make_unique<GenerateCommand>(); }

}  // namespace whydiff
