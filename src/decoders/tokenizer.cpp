#include "decoders/tokenizer.h"

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "platform/encoding.h"
#include "platform/folders.h"
#include "platform/process.h"
#include "platform/scratch_folder.h"
#include "runtime/installation.h"
#include "runtime/locate.h"

namespace whydiff::generation {
namespace {

constexpr double kPythonStartSeconds = 60;

std::string tokenizer_beside(const std::string& model) {
  // Hugging Face's repositories keep the models in a folder of their own.
  const std::filesystem::path folder = absolute_path(model).parent_path();
  for (const std::filesystem::path& place : {folder, folder.parent_path()}) {
    if (std::filesystem::is_regular_file(place / "tokenizer.json")) return (place / "tokenizer.json").string();
  }
  throw Error("there is no tokenizer.json beside {}. Put the model's own there, or give tokens with --prompt-ids.",
              model);
}

nlohmann::json ask_tokenizer(const std::string& model, const nlohmann::json& request, double timeout) {
  const std::string tokenizer = tokenizer_beside(model);
  const std::string python = find_python({"python"});
  const std::string text = request.dump();
  const ScratchFolder folder(std::ssize(text));
  const std::string path = (folder.path() / "request.json").string();
  File::create(path).write(0, text.data(), text.size());
  Process script({python, {"-B", worker_file("tokenizer_worker.py"), tokenizer, path}});
  if (script.wait(timeout + kPythonStartSeconds, "tokenizing") == 0)
    return nlohmann::json::parse(File::open(path).read_all());
  Names lines = split(script.output(), '\n');
  std::erase(lines, "");
  const std::string reason = lines.empty() ? "it printed nothing" : lines.back();
  throw Error("{} cannot use {}: {} {} tokens with --prompt-ids.", python, tokenizer, as_sentence(reason),
              reason.starts_with("ModuleNotFoundError") ? "It needs `pip install tokenizers`; or give" : "Give");
}

}  // namespace

Tokens encode_beside(const std::string& model, const std::string& text, double timeout) {
  if (valid_start(text).size() != text.size()) throw Error("the prompt is not UTF-8 text.");
  return ask_tokenizer(model, text, timeout);
}

Names decode_beside(const std::string& model, const std::vector<Tokens>& texts, double timeout) {
  return ask_tokenizer(model, texts, timeout);
}

}  // namespace whydiff::generation
