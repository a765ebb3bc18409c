#pragma once

#include <cstdint>
#include <stdexcept>

#include "host/host.h"

namespace whydiff::worker {

/// A call returned an error code, which the reply carries.
struct StatusError : std::runtime_error {
  StatusError(const std::string& function, std::int64_t status) : std::runtime_error(function), code(status) {}

  std::int64_t code;
};

/// Calls a function that returns 0 for success. Arguments must have exactly the types of the parameters.
template <typename... Arguments>
void call(const Library& library, const std::string& function, Arguments... arguments) {
  const int status = library.get<int(Arguments...)>(function)(arguments...);
  if (status != 0) throw StatusError(function, status);
}

/// Replies with `version`, and with `count`: how many engines of the request's `kind` there are.
Message count_onednn_engines(const Library& library, const Message& request);
/// Creates the engine of this `kind` and `index`.
void* create_onednn_engine(const Library& library, const Message& request);
/// Transposes a matrix with a reorder primitive. Replies with `wrong`, the number of wrong elements.
Message run_onednn_primitive(const Library& library, void* engine);

}  // namespace whydiff::worker
