#pragma once

#include <filesystem>
#include <memory>

#include "core/text.h"
#include "platform/file.h"
#include "runtime/spec.h"

namespace whydiff {

/// A worker whose use of memory is under test must have the C library's usual habits.
enum class WorkerHeap : std::uint8_t { quick, usual };

/// What a runtime opens to load a model, by their names in one folder.
struct ModelFiles {
  std::filesystem::path folder;
  /// The user's own.
  Names lasting;
  /// Made for this load.
  Names passing;
};

/// The process that holds a SPEC's runtime, on this machine or on another, and its two files.
class Worker {
 public:
  virtual ~Worker() = default;

  /// The settings of `open` that depend on its machine: `library`, and a provider's.
  virtual const std::map<std::string, std::string>& found() const = 0;
  /// As Process::exchange.
  virtual std::string exchange(std::string request, double timeout, const std::string& doing) = 0;
  /// Kills it. Only the tensor file can be used afterwards.
  virtual void stop() = 0;

  virtual std::int64_t tensor_bytes() const = 0;
  virtual void write_tensors(std::int64_t offset, const void* source, std::size_t bytes) = 0;
  virtual void read_tensors(std::int64_t offset, void* destination, std::size_t bytes) = 0;
  virtual void clear_tensors() = 0;

  /// For an edited model.
  virtual const File& model_file() const = 0;
  /// Makes that and these files reach the worker, and gives the folder in which it finds them.
  virtual std::string deliver(const ModelFiles& files) = 0;
};

}  // namespace whydiff
