#include "commands/soak/trial.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <set>

#include "commands/soak/thresholds.h"
#include "core/error.h"
#include "core/progress.h"
#include "ir/edges.h"
#include "protocol/protocol.h"
#include "runtime/worker_session.h"

namespace whydiff {
namespace {

template <typename T>
Tensor bytes_of(const std::vector<T>& items) {
  const auto bytes = std::as_bytes(std::span(items));
  Tensor tensor = Tensor::uninitialized(DType::u8, {std::ssize(bytes)});
  std::ranges::copy(bytes, tensor.writable_data());
  return tensor;
}

/// A device that takes only static shapes needs the model once for each size of sample.
void keep_each_shape(WorkerSession& session, const Workload& workload, protocol::Message request) {
  std::multimap<InputShapes, const Case*> by_shapes;
  for (const Case& its : workload.cases) by_shapes.emplace(session.bound_shapes(its.inputs), &its);
  std::set<InputShapes> kept;
  for (const auto& [shapes, its] : by_shapes) {
    if (!session.bind(its->inputs)) continue;
    if (!kept.insert(shapes).second) {
      throw Error("the sizes inside {} depend on its inputs' values, and {} needs static ones. Leave out opt=none.",
                  workload.path, session.identity().label);
    }
    request.tensors.clear();
    for (const std::string& name : session.inputs()) request.tensors.push_back({name, 0, its->inputs.at(name).shape()});
    session.call(request, "preparing " + workload.path, "");
  }
}

void stage_model(WorkerSession& session, const Workload& workload, bool asynchronous) {
  session.load(workload.model);
  protocol::Message request{"stage",
                            {{"inputs", std::to_string(session.inputs().size())},
                             {"samples", std::to_string(workload.cases.size())},
                             {"asynchronous", asynchronous ? "yes" : ""}},
                            {},
                            names_of(workload.model.graph.outputs)};
  keep_each_shape(session, workload, {"keep", request.settings, {}, request.names});
  for (const Case& its : workload.cases) {
    std::vector<ledger::Allowance> allowances(its.tolerances.size());
    std::ranges::transform(its.tolerances, allowances.begin(), &ValueLimits::allowance);
    request.tensors.push_back(session.put("", bytes_of(allowances)));
    for (const std::string& name : session.inputs()) request.tensors.push_back(session.put(name, its.inputs.at(name)));
    for (std::size_t i = 0; i < its.expected.size(); ++i) {
      request.tensors.push_back(session.put(workload.outputs[i], its.expected[i]));
    }
    for (const ValueLimits& tolerance : its.tolerances)
      request.tensors.push_back(session.put("", bytes_of(tolerance.limits)));
  }
  session.call(request, "preparing " + workload.path, "");
}

void follow_stream(WorkerSession& session, const ledger::Plan& plan, const std::string& stage, StreamTrial& trial) {
  const std::string doing = "running requests";
  protocol::Message message = session.call({"stream"}, doing, "");
  for (; message.verb == "beat"; message = session.listen(doing)) {
    report_progress(stage, std::stoll(message.settings["finished"]), plan.iterations);
    if (message.settings.contains("stalled")) {
      throw WorkerFailure(Cause::hang, fmt::format("gave no answer for {:g} s while {}", plan.timeout, doing), {});
    }
  }
  trial.refusal = message.settings["refusal"];
}

/// A driver that scribbles over its process may have hit the ledger too.
void require_sound(const ledger::Ledger& ledger, std::span<const Workload> workloads) {
  const auto is_within = [](std::int64_t value, std::size_t count) { return value >= 0 && value < count; };
  const auto exists = [&](int model, int sample, int output) {
    return is_within(model, workloads.size()) && is_within(sample, workloads[model].cases.size()) &&
           is_within(output, workloads[model].outputs.size());
  };
  const auto is_sound = [&](const ledger::Fault& fault) {
    return exists(fault.model, fault.sample, fault.output) && is_within(fault.rank, ledger::kMostAxes + 1) &&
           (fault.flaw != ledger::Flaw::foreign ||
            exists(fault.source.model, fault.source.sample, fault.source.output));
  };
  if (!is_within(ledger.fault_count, ledger.faults.size() + 1) ||
      !is_within(ledger.reading_count, ledger::kMostReadings + 1) ||
      !std::all_of(ledger.faults.begin(), ledger.faults.begin() + ledger.fault_count, is_sound)) {
    throw WorkerFailure(Cause::crash, "overwrote memory that is not its own while running requests", {});
  }
}

}  // namespace

std::vector<ledger::Slot> StreamTrial::in_flight() const {
  std::vector<ledger::Slot> busy;
  std::ranges::copy_if(ledger->slots, std::back_inserter(busy),
                       [](const ledger::Slot& slot) { return slot.stage != ledger::Stage::idle; });
  std::ranges::sort(busy, {}, &ledger::Slot::request);
  return busy;
}

std::optional<int> StreamTrial::sample_of(std::int64_t request) const {
  if (request <= ledger->started - ledger::kHistory) return std::nullopt;
  return ledger->samples[request % ledger::kHistory];
}

StreamTrial run_trial(std::span<const Workload> workloads, const Spec& target, ledger::Plan plan, double timeout,
                      const std::string& stage) {
  report_progress(stage);
  const auto start = std::chrono::steady_clock::now();
  StreamTrial trial{std::make_unique<ledger::Ledger>()};
  ledger::Ledger& ledger = *trial.ledger;
  WorkerSession session(target, timeout, WorkerHeap::usual);
  session.worker().write_tensors(0, &ledger, sizeof ledger);
  for (const Workload& workload : workloads) {
    stage_model(session, workload, plan.asynchronous);
    trial.has_requests = trial.has_requests && session.has_requests();
  }
  // Nothing promises that a runner's one function may be called from several threads.
  if (plan.requests == 0)
    plan.requests = plan.asynchronous && trial.has_requests ? soak_thresholds::kDefaultRequests : 1;
  ledger.plan = plan;
  session.worker().write_tensors(0, &ledger, sizeof ledger);
  try {
    follow_stream(session, plan, stage, trial);
  } catch (const WorkerFailure& failure) {
    trial.failure = failure;
  }
  session.worker().stop();
  trial.identity = session.identity();
  trial.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  session.worker().read_tensors(0, &ledger, sizeof ledger);
  ledger.plan = plan;
  require_sound(ledger, workloads);

  trial.faults.assign(ledger.faults.begin(), ledger.faults.begin() + ledger.fault_count);
  std::ranges::sort(trial.faults, {}, &ledger::Fault::request);
  for (const ledger::Fault& fault : trial.faults) {
    if (fault.offset == 0) continue;
    const Shape shape(fault.shape.begin(), fault.shape.begin() + fault.rank);
    if (auto values = session.get({"", fault.type, shape, fault.offset})) trial.exhibits[fault.request] = *values;
  }
  return trial;
}

}  // namespace whydiff
