#include "commands/doctor/stack_worker.h"

#include "commands/doctor/codes.h"
#include "core/error.h"
#include "runtime/installation.h"

namespace whydiff {

StackWorker::StackWorker(Layer layer, double timeout, const Environment& environment)
    : layer_(layer), timeout_(timeout), process_({worker_program("stack"), {}, environment}) {
  call({"open", {{"protocol", protocol::kVersion}}}, "starting");
}

std::string StackWorker::load(const std::string& library) {
  return call({"load", {{"library", library}}}, "being loaded").settings["path"];
}

protocol::Message StackWorker::call(const protocol::Message& request, const std::string& doing) {
  protocol::Message reply = protocol::decode(process_.exchange(protocol::encode(request), timeout_, doing));
  if (reply.verb != "done") throw Error("{}", reply.settings["message"]);
  if (!reply.settings.contains("refused")) return reply;
  last_code_ = std::stoll(reply.settings["code"]);
  throw Error("{} returned {}", reply.settings["refused"], code_text(layer_, *last_code_));
}

std::optional<ProbeFailure> StackWorker::step(ProbeStep name, const std::function<void()>& action) {
  last_code_.reset();
  auto failure = attempt(name, action);
  if (failure) failure->code = last_code_;
  return failure;
}

}  // namespace whydiff
