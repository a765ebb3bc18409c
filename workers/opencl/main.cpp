#include "opencl/stepping.h"
#include "opencl/verbs.h"

namespace whydiff::worker::opencl {
namespace {

Message answer(State& state, const Message& request) {
  try {
    if (request.verb == "open") return {};
    if (request.verb == "load") return load_driver(state, request);
    if (request.verb == "load-loader") return load_loader(state, request);
    if (request.verb == "platforms") return list_platforms(state, request);
    if (request.verb == "devices") return list_devices(state, request);
    if (request.verb == "context") return create_context(state, request);
    if (request.verb == "build") return build_program(state, request);
    if (request.verb == "run") return run_kernel(state, request);
    return answer_stepping(state, request);
  } catch (const Refusal& refusal) {
    return {"", {{"refused", refusal.what()}, {"code", std::to_string(refusal.code)}, {"log", refusal.log}}};
  }
}

}  // namespace
}  // namespace whydiff::worker::opencl

int main(int argc, char** argv) {
  whydiff::start_program(argc, argv);
  whydiff::worker::opencl::State state;
  whydiff::worker::serve([&](const auto& request) { return whydiff::worker::opencl::answer(state, request); });
}
