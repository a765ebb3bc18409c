#include "opencl/stepping.h"

namespace whydiff::worker::opencl {

Message answer_stepping(State& /*state*/, const Message& request) {
  throw std::runtime_error("the worker cannot " + request.verb);
}

}  // namespace whydiff::worker::opencl
