#include <mutex>

#include "formats/dump_folder.h"
// After the inner headers.
#include "arguments.h"

namespace whydiff::v1 {

struct DumpWriter::State {
  explicit State(const std::string& folder) : writer(folder, whydiff::DumpWriter::Appears::tensor_by_tensor) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    try {
      close();
    } catch (const std::exception&) {
      // The folder is still read, by its files' names.
    }
  }

  void close() {
    const std::lock_guard lock(mutex);
    if (!is_closed) writer.commit("an application", std::nullopt);
    is_closed = true;
  }

  std::mutex mutex;
  whydiff::DumpWriter writer;
  bool is_closed = false;
};

DumpWriter::DumpWriter(const std::string& folder)
    : state_(with_public_errors([&] { return std::make_unique<State>(folder); })) {}
DumpWriter::DumpWriter(DumpWriter&& other) noexcept = default;
DumpWriter& DumpWriter::operator=(DumpWriter&& other) noexcept = default;
DumpWriter::~DumpWriter() = default;

void DumpWriter::add(const std::string& name, const TensorView& tensor, Role role) {
  const auto refusal = [&] {
    return Error(fmt::format("\"{}\" was added to a dump that is closed. Add it earlier.", name));
  };
  if (!state_) throw refusal();
  const std::lock_guard lock(state_->mutex);
  if (state_->is_closed) throw refusal();
  with_public_errors([&] {
    const Tensor dense = formats::open_array(array_of(name, tensor), fmt::format("\"{}\"", name))->load();
    state_->writer.add(name, state_->writer.size(), static_cast<whydiff::Role>(role), dense);
  });
}

void DumpWriter::close() {
  if (state_) with_public_errors([&] { state_->close(); });
}

}  // namespace whydiff::v1
