#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

/// What whydiff and a worker say to each other. A message is its length in 8 bytes, then its fields in order. A
/// number has 8 bytes, the lowest first, and a string or a list has its length in front.
namespace whydiff::protocol {

/// Changes whenever a message does. The `open` request carries it.
constexpr const char* kVersion = "3";

/// The positions of the files that a worker is started with.
///
/// A file in memory. A run's inputs lie in it, and the worker appends the outputs.
constexpr int kTensorFile = 0;
/// A file in memory that holds an edited model. While it is empty, the model is read from its own path.
constexpr int kModelFile = 1;

/// Tensors start at multiples of this, as vector instructions like.
constexpr std::int64_t kAlignment = 64;
constexpr std::int64_t aligned(std::int64_t offset) { return (offset + kAlignment - 1) / kAlignment * kAlignment; }

using Settings = std::map<std::string, std::string>;

struct TensorRecord {
  std::string name;
  /// ONNX's number for the element type; 0 for a value that cannot be passed, such as a sequence.
  int type = 0;
  std::vector<std::int64_t> shape;
  std::int64_t offset = 0;
  std::int64_t bytes = 0;
};

struct Message {
  /// `open`, `load` or `run`. A reply has `done` or `error`, and is the only proof that a call completed.
  std::string verb;
  /// A request's arguments, or a reply's facts.
  Settings settings;
  /// Options that go to the runtime as they are.
  Settings config;
  /// The outputs that a run should give, or the optimiser passes that a load went through.
  std::vector<std::string> names;
  std::vector<TensorRecord> tensors;
  /// Only between whydiff and a relay.
  std::string bytes;
};

/// What a worker sent is no message, or not the one that is due.
class Garbage : public std::runtime_error {
 public:
  Garbage() : std::runtime_error("a worker sent garbage") {}
};

/// With its length in front.
std::string encode(const Message& message);
/// Takes what follows the length. Throws Garbage.
Message decode(std::string_view bytes);
/// A setting that is a whole number from 0 up. Throws Garbage.
std::int64_t count_in(const Settings& settings, const std::string& key);

}  // namespace whydiff::protocol
