#pragma once

#include <optional>

#include "platform/process.h"
#include "platform/scratch_folder.h"
#include "runtime/worker.h"

namespace whydiff {

/// Its files are shared with this process.
class LocalWorker final : public Worker {
 public:
  /// Throws if the runtime is not installed. A worker program that starts workers gives its `own_main`.
  LocalWorker(const Spec& spec, WorkerHeap heap, void (*own_main)() = nullptr);

  const std::map<std::string, std::string>& found() const override { return found_; }
  std::string exchange(std::string request, double timeout, const std::string& doing) override {
    return process().exchange(std::move(request), timeout, doing);
  }
  void stop() override { process_.reset(); }
  Process& process() { return process_.value(); }

  std::int64_t tensor_bytes() const override { return tensor_file_.size(); }
  void write_tensors(std::int64_t offset, const void* source, std::size_t bytes) override {
    tensor_file_.write(offset, source, bytes);
  }
  void read_tensors(std::int64_t offset, void* destination, std::size_t bytes) override {
    tensor_file_.read(offset, destination, bytes);
  }
  void clear_tensors() override { tensor_file_.clear(); }

  const File& model_file() const override { return model_file_; }
  std::string deliver(const ModelFiles& files) override { return files.folder.string(); }

 private:
  void prepare_runner(const Spec& spec, Launch& launch);
  void prepare_provider(const Spec& spec, Launch& launch);

  std::map<std::string, std::string> found_;
  File tensor_file_ = File::in_memory("tensors");
  File model_file_ = File::in_memory("model");
  /// Ahead of the process, so that it outlives it.
  std::optional<ScratchFolder> scratch_;
  std::optional<Process> process_;
};

}  // namespace whydiff
