#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <optional>

#include "core/cancel.h"

namespace whydiff::python {

/// Gives up the interpreter lock during its life.
class Released {
 public:
  Released() = default;
  Released(const Released&) = delete;
  Released& operator=(const Released&) = delete;
  ~Released() { retake(); }

  /// Runs Python's signal handlers, and says whether one raised.
  bool handle_signals(std::optional<nanobind::python_error>& raised) {
    retake();
    if (PyErr_CheckSignals() != 0) raised.emplace();
    thread_ = PyEval_SaveThread();
    return raised.has_value();
  }

 private:
  void retake() {
    try {
      PyEval_RestoreThread(thread_);
    } catch (const abi::__forced_unwind&) {
      // A Python that is exiting ends its daemon threads here, by an unwinding that would abort the process.
      while (true) pause();
    }
  }

  PyThreadState* thread_ = PyEval_SaveThread();
};

/// Lets other threads run during the work, and Ctrl-C end it.
template <typename Work>
auto unlocked(const Work& work) {
  std::optional<nanobind::python_error> raised;
  try {
    Released released;
    const CancelWhen signalled([&] { return released.handle_signals(raised); });
    if (auto result = work(); !raised) return result;
  } catch (...) {
    if (!raised) throw;
  }
  throw std::move(*raised);
}

}  // namespace whydiff::python
