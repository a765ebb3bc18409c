// The worker for llama.cpp.

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "core/text.h"
#include "host/relay.h"
#include "llama/parameters.h"
#include "llama/recorder.h"
#include "platform/machine/machine.h"

namespace whydiff::worker {
namespace {

constexpr int kIntegerInOnnx = 6;
constexpr int kWarningLevel = 3;
constexpr int kErrorLevel = 4;
/// ggml's threads wait by spinning, and more than this many seldom help.
constexpr std::int32_t kMostThreads = 8;

using Token = std::int32_t;

struct Batch {
  std::int32_t count;
  Token* tokens;
  /// Embeddings, positions, and the sequences of each token, all of which have defaults.
  std::array<void*, 4> unused;
  std::int8_t* wants_logits;
};

class Llama final : public Runtime {
 public:
  Message open(const Message& request) override {
    const std::filesystem::path library = setting(request, "library");
    api_.emplace(library.string());
    config_ = request.config;
    const Names known = split(protocol::kLlamaSettings, ' ');
    for (const auto& [key, value] : config_) {
      if (std::ranges::count(known, key) == 0)
        throw std::runtime_error("there is no setting " + key + ". config. takes " + joined(known, ", "));
    }
    needs_.threads = count_setting(request.settings, "threads", std::min(available_processors(), kMostThreads));
    api_->call("llama_log_set", &Llama::log, this);
    api_->call("ggml_backend_load_all_from_path", library.parent_path().string().c_str());
    api_->call("llama_backend_init");
    // It refuses an unknown build or a bad setting, before any long work.
    context_parameters(*api_, needs_, config_);
    choose_device(setting(request, "device"));
    return {{}, {{"version", api_->version()}, {"shapes", "any"}}};
  }

  /// The setting `weights` has a line for each tensor of the file. `key`, `kind` and `value` override its metadata.
  Message load(const Message& request, std::string_view /*edited*/) override {
    const Names weights = split(setting(request, "weights"), '\n');
    weights_ = {weights.begin(), weights.end()};
    const std::array<Override, 2> overrides{
        override_of(setting(request, "key"), setting(request, "kind"), setting(request, "value"))};
    model_ = checked(
        api_->call<void*>("llama_model_load_from_file", setting(request, "path").c_str(),
                          model_parameters(*api_, is_chosen_ ? devices_.data() : nullptr, overrides.data(), config_)));
    vocabulary_ = api_->call<void*>("llama_model_get_vocab", model_);
    return {{}, {{"vocabulary", std::to_string(api_->call<Token>("llama_vocab_n_tokens", vocabulary_))}}};
  }

  protocol::Settings placement() override { return {{"device", device_}}; }

  RequestMaker requests(const std::vector<std::string>& /*outputs*/, Use /*use*/) override {
    throw std::runtime_error("llama.cpp only generates text");
  }

  Message other(const Message& request) override {
    if (request.verb == "forget") return forget(request);
    if (request.verb == "tokenize") return tokenize(setting(request, "text"));
    if (request.verb == "spell") return spell(tokens_in(request));
    return request.verb == "feed" ? feed(request) : Runtime::other(request);
  }

 private:
  static void log(int level, const char* text, void* listener) {
    if (level == kErrorLevel) static_cast<Llama*>(listener)->errors_ += text;
    if (level == kErrorLevel || level == kWarningLevel) std::fputs(text, stderr);
  }

  static bool hear(GgmlTensor* node, bool is_asking, void* listener) {
    std::optional<Recorder>& recorder = static_cast<Llama*>(listener)->recorder_;
    return recorder ? recorder->hear(*node, is_asking) : !is_asking;
  }

  static std::vector<Token> tokens_in(const Message& request) {
    std::vector<Token> tokens(request.tensors.at(0).bytes / sizeof(Token));
    read_tensor(request.tensors[0], tokens.data());
    return tokens;
  }

  void* checked(void* made) const {
    if (made == nullptr) throw std::runtime_error(errors_.empty() ? "it gave no reason" : errors_);
    return made;
  }

  /// By the start of its name, in any case. Without one, the first GPU is the one to show.
  void choose_device(const std::string& asked) {
    constexpr int kProcessor = 0;
    is_chosen_ = !asked.empty();
    Names names;
    for (std::size_t i = 0; i < api_->call<std::size_t>("ggml_backend_dev_count"); ++i) {
      void* device = api_->call<void*>("ggml_backend_dev_get", i);
      const std::string name = api_->call<const char*>("ggml_backend_dev_name", device);
      // BLAS only helps the CPU.
      if (name == "BLAS") continue;
      names.push_back(name);
      const bool is_processor = api_->call<int>("ggml_backend_dev_type", device) == kProcessor;
      if (!lower_case(name).starts_with(lower_case(asked)) || (is_processor && !is_chosen_)) continue;
      devices_[0] = is_processor ? nullptr : device;
      device_ = name;
      return;
    }
    if (is_chosen_)
      throw std::runtime_error("this build has no device " + asked + " here, only " + joined(names, ", "));
  }

  Message forget(const Message& request) {
    if (context_ != nullptr) api_->call("llama_free", std::exchange(context_, nullptr));
    needs_.tokens = count_setting(request.settings, "tokens", 0);
    needs_.tokens_at_once = count_setting(request.settings, "at_once", 0);
    needs_.callback = request.settings.contains("watched") ? &Llama::hear : nullptr;
    needs_.listener = this;
    context_ = checked(api_->call<void*>("llama_init_from_model", model_, context_parameters(*api_, needs_, config_)));
    return {};
  }

  Message tokenize(const std::string& text) const {
    const auto length = static_cast<std::int32_t>(text.size());
    const auto write_to = [&](std::vector<Token>& room) {
      return api_->call<std::int32_t>("llama_tokenize", vocabulary_, text.data(), length, room.data(),
                                      static_cast<std::int32_t>(room.size()), true, true);
    };
    std::vector<Token> tokens;
    tokens.resize(std::abs(write_to(tokens)));
    write_to(tokens);
    const std::int64_t count = std::ssize(tokens);
    return {.tensors = {append_tensor({{"tokens", kIntegerInOnnx, {count}, 0, count * 4}, tokens.data()})}};
  }

  Message spell(const std::vector<Token>& tokens) const {
    Message reply;
    for (const Token token : tokens) {
      std::string& piece = reply.names.emplace_back();
      const auto write = [&] {
        return api_->call<std::int32_t>("llama_token_to_piece", vocabulary_, token, piece.data(),
                                        static_cast<std::int32_t>(piece.size()), 0, true);
      };
      piece.resize(std::abs(write()));
      write();
    }
    return reply;
  }

  Message feed(const Message& request) {
    std::vector<Token> tokens = tokens_in(request);
    std::vector<std::int8_t> wants_logits(tokens.size(), request.settings.contains("all") ? 1 : 0);
    wants_logits.back() = 1;
    const Recorder::Plan plan{request.settings.contains("record"), request.settings.contains("layers"),
                              count_setting(request.settings, "apart", 0)};
    recorder_.reset();
    if (plan.records || plan.keeps_layers || plan.apart > 0) recorder_.emplace(*api_, weights_, plan);
    const auto count = static_cast<std::int32_t>(tokens.size());
    const int status = api_->call<int>("llama_decode", context_, Batch{count, tokens.data(), {}, wants_logits.data()});
    if (status != 0) throw std::runtime_error("llama_decode gave " + std::to_string(status) + ": " + errors_);
    void* logits = checked(api_->call<void*>("llama_get_logits", context_));
    const std::vector<std::int64_t> shape{std::ranges::count(wants_logits, 1),
                                          api_->call<Token>("llama_vocab_n_tokens", vocabulary_)};
    Message reply{.tensors = recorder_ ? recorder_->finish() : std::vector<TensorRecord>()};
    reply.tensors.insert(reply.tensors.begin(),
                         append_tensor({{"logits", kFloatInOnnx, shape, 0, byte_size(kFloatInOnnx, shape)}, logits}));
    return reply;
  }

  std::optional<LlamaApi> api_;
  protocol::Settings config_;
  ContextNeeds needs_;
  bool is_chosen_ = false;
  std::array<void*, 2> devices_{};
  std::string device_ = "CPU";
  std::set<std::string> weights_;
  void* model_ = nullptr;
  void* vocabulary_ = nullptr;
  void* context_ = nullptr;
  std::optional<Recorder> recorder_;
  std::string errors_;
};

}  // namespace
}  // namespace whydiff::worker

int main(int argc, char** argv) {
  using namespace whydiff::worker;
  return work_or_relay(argc, argv, [] {
    Llama runtime;
    serve(runtime);
  });
}
