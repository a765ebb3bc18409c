#pragma once

#include <memory>
#include <optional>
#include <string>

#include "arguments.h"
#include "findings/report.h"

namespace whydiff::python {

/// One trace of a PyTorch model, and the report that is drafted from it. `torch/_trace.py` has the other end.
class PyTorchSession {
 public:
  explicit PyTorchSession(const Arguments& arguments);
  ~PyTorchSession();

  /// Requests and answers are JSON.
  std::string answer(const std::string& verb, const Arguments& arguments);
  Report finish();

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace whydiff::python
