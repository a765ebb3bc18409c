#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <vector>

#include "commands/compare/compare.h"
#include "commands/run/run.h"
#include "formats/memory.h"

namespace whydiff::python {

/// Turns the classes of `_arguments.py` into requests, and keeps their arrays alive. It needs the interpreter lock, and
/// what it gives does not.
class Arguments {
 public:
  CompareRequest compare_request(nanobind::handle call);
  RunRequest run_request(nanobind::handle call);
  /// Of an `Array`. `origin` names it in messages.
  formats::Array array(nanobind::handle given, const std::string& origin);

 private:
  TensorSource arrays(nanobind::handle given);
  std::string side(nanobind::handle given, std::optional<TensorSource>& in_memory);
  InputRequest inputs(nanobind::handle call);

  std::vector<nanobind::ndarray<nanobind::ro>> held_;
};

/// Makes runtimes be found where `import` would find them now.
void use_this_python();

Options options_of(nanobind::handle call);

}  // namespace whydiff::python
