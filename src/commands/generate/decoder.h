#pragma once

#include "commands/generate/generate.h"
#include "runtime/spec.h"

namespace whydiff::generation {

struct Prediction {
  /// [tokens, vocabulary].
  Tensor logits;
  /// What each layer made of the last token, if that can be seen.
  std::vector<Tensor> layers;
};

/// The tokens that both sides are fed.
struct Script {
  Tokens prompt;
  /// The reference's choice at each step.
  Tokens chosen;

  Tokens fed_at(std::int64_t step) const { return step == 0 ? prompt : Tokens{chosen.at(step - 1)}; }
  /// All that has been fed once that step is done.
  Tokens through(std::int64_t step) const {
    Tokens tokens = prompt;
    tokens.insert(tokens.end(), chosen.begin(), chosen.begin() + step);
    return tokens;
  }
};

/// One side: a model on a runtime, with its cache. Its calls throw what a Session's do.
class Decoder {
 public:
  enum class Logits : std::uint8_t { last, all };

  virtual ~Decoder() = default;

  virtual const Identity& identity() const = 0;
  /// Empties the cache.
  virtual void forget() = 0;
  /// The tokens follow those that were fed before.
  virtual Prediction feed(const Tokens& tokens, Logits wanted) = 0;
  /// Whether several tokens in one call are another way to the same logits.
  virtual bool takes_batches() const = 0;
  /// That of the narrowest numbers in its model and its cache.
  virtual double roundoff() const = 0;
  /// Nothing if the model does not say before it runs.
  virtual std::optional<std::int64_t> vocabulary() = 0;
  /// Ends its worker, and frees the memory. It can be used again after `forget`.
  virtual void close() = 0;
};

/// Feeds all steps before this one, each by itself.
void feed_until(Decoder& decoder, const Script& script, std::int64_t step);

struct Transcript;

/// Both sides, with what only their format can do.
class Pair {
 public:
  virtual ~Pair() = default;

  virtual Decoder& decoder(WrongSide side) = 0;
  /// Says how many tokens the caches must hold.
  virtual void reserve(std::int64_t /*tokens*/) {}
  /// Both throw if there is no tokenizer.
  virtual Tokens tokenize(const std::string& text) = 0;
  virtual Names spell(const std::vector<Tokens>& texts) = 0;
  /// Makes predictions hold the layers from now on. False if they always did.
  virtual bool watch_layers() { return false; }

  /// Replays the operators of one step, and judges its logits by the options' requirement.
  virtual Report examine(const Transcript& transcript, std::int64_t step, const Options& options) = 0;
  /// Whether a finding of `examine` is about the cache's content, the positions or the mask.
  virtual bool concerns_cache(const Finding& /*finding*/) const { return false; }
  /// What is wrong in the twin, and `examine` does not see. `rounding` is the error that the sides' arithmetic
  /// explains.
  virtual std::vector<Finding> find_twin_faults(const Transcript& transcript, double rounding) = 0;
  /// Why the step is over the limit, although no operator is wrong. It comes before what `examine` says of rounding.
  virtual std::optional<Finding> explain(const Transcript& transcript, std::int64_t step, const Options& options) = 0;
};

}  // namespace whydiff::generation
