#include "pytorch_session.h"

#include <nlohmann/json.hpp>

#include "commands/pytorch/amendments.h"
#include "commands/pytorch/checks.h"
#include "commands/pytorch/diagnosis.h"
#include "commands/pytorch/exported.h"
#include "findings/facts/reproducer.h"
#include "findings/verdict.h"

namespace whydiff::pytorch_facts {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Place, op_type, module, source, is_backward)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Strided, shape, strides, is_right_when_contiguous)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(KeptInF32, modules, casts_back)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Raised, message, type)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(OtherCode, source, module, is_in_target)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(WrongUnwatched, output, varies)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Miscompiled, backend, output, stage, pass, nodes, places, was_cut_short,
                                                setting)

}  // namespace whydiff::pytorch_facts

namespace whydiff::pytorch {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(CallDescription, name, place, inputs, outputs, kind, properties,
                                                factors, terms, arithmetic, is_added, draws, folded)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Script, calls, originals, survives_random_values, fails, could_run,
                                                last_words)

}  // namespace whydiff::pytorch

namespace whydiff::python {
namespace {

using namespace pytorch;
using namespace pytorch_facts;
using Json = nlohmann::json;

struct Reply {
  std::vector<Tensor> tensors;
  std::optional<std::string> refusal = "Python gave no answer";
};

/// `refusal` is null if there are results.
using Deliver = void (*)(Reply*, const ArrayView* results, std::size_t count, const char* refusal);
/// An input that is left out has no `dtype`.
using Evaluate = void (*)(std::size_t position, const ArrayView* inputs, std::size_t count, Deliver, Reply*);

void deliver(Reply* reply, const ArrayView* results, std::size_t count, const char* refusal) {
  try {
    for (const ArrayView& result : std::span(results, count)) reply->tensors.push_back(copy_of(result));
    reply->refusal = refusal == nullptr ? std::nullopt : std::optional<std::string>(refusal);
  } catch (const std::exception& failure) {
    reply->refusal = failure.what();
  }
}

Trace::Evaluator evaluator_at(std::uint64_t address) {
  return [evaluate = std::bit_cast<Evaluate>(address)](std::size_t position, const exact::Values& inputs) {
    std::vector<ArrayView> views(inputs.size());
    Names types(inputs.size());
    for (std::size_t i = 0; i < views.size(); ++i) {
      const std::optional<exact::Value>& input = inputs[i];
      if (!input) continue;
      const Tensor& tensor = input->tensor;
      types[i] = name_of(tensor.dtype());
      views[i] = {.dtype = types[i].c_str(),
                  .rank = std::ssize(tensor.shape()),
                  .shape = tensor.shape().data(),
                  .data = tensor.data()};
    }
    Reply reply;
    evaluate(position, views.data(), views.size(), deliver, &reply);
    if (reply.refusal) throw exact::Unsupported(*reply.refusal);
    return std::move(reply.tensors);
  };
}

Identity target_in(const Arguments& arguments) {
  return {.label = arguments.text("label").value(),
          .runtime = "PyTorch",
          .version = arguments.text("version").value(),
          .library = arguments.text("library").value(),
          .device = arguments.text("device").value(),
          .precision = arguments.dtype("narrowest")};
}

std::string_view name_of(Check::Outcome outcome) {
  constexpr std::array<std::string_view, 4> kNames{"healthy", "wrong", "doubtful", "unchecked"};
  return kNames.at(static_cast<std::size_t>(outcome));
}

Unjudgeable gap_in(const Json& request) {
  using enum Unjudgeable::Reason;
  static const std::map<std::string, Unjudgeable::Reason> kReasons{{"unchecked_calls", unchecked_calls},
                                                                   {"nothing_compiled", nothing_compiled},
                                                                   {"hidden_state", hidden_state},
                                                                   {"random_while_compiled", random_while_compiled}};
  return {kReasons.at(request.at("reason")), request.value("detail", "")};
}

}  // namespace

struct PyTorchSession::State {
  explicit State(const Arguments& arguments)
      : trace(arguments.options(), target_in(arguments), evaluator_at(arguments.count("evaluator"))) {
    trace.model.path = arguments.text("model").value();
  }

  void add_tensor(const std::string& role, const std::string& name, const Tensor& tensor) {
    if (role == "weight") trace.model.graph.initializers[name] = tensor;
    if (role == "input") trace.add_input(name, tensor);
    if (role == "result") trace.add_result(name, tensor);
    if (role == "output" || role == "gradient") trace.add_output(name, tensor);
    if (role == "gradient") trace.gradients.insert(name);
    if (role == "expected") trace.expected[name] = tensor;
    if (role == "rounded") trace.rounded[name] = tensor;
  }

  std::optional<Json> record(const std::string& verb, const Json& request, const Arguments& arguments) {
    if (verb != "add") return std::nullopt;
    for (const ArrayView& view : arguments.arrays()) add_tensor(view.key, name_in(view), copy_of(view));
    if (!request.is_null()) trace.add_call(request);
    return Json();
  }

  std::optional<Json> check(const std::string& verb, const Json& request, const Arguments& arguments) {
    if (verb == "is_clearly_right")
      return is_clearly_right(request, view_of(arguments.arrays()[0]), view_of(arguments.arrays()[1]));
    if (verb == "check_call") return name_of(check_call(trace));
    if (verb == "check_output") return name_of(check_output(trace, request));
    if (verb == "suspect_outputs") return suspect_outputs(trace);
    if (verb == "failing_outputs") return failing_outputs(trace);
    return std::nullopt;
  }

  /// Gives the cause of each finding, and the position of its call.
  std::optional<Json> draft(const std::string& verb) {
    if (verb != "diagnose" && verb != "report_on_outputs") return std::nullopt;
    report = verb == "diagnose" ? diagnose(trace) : report_on_outputs(trace);
    const Edges edges(trace.model.graph);
    Json findings = Json::array();
    for (const Finding& finding : report.findings) {
      const std::optional<std::size_t> call = call_of(trace, edges, finding.tensor, finding.nodes);
      findings.push_back({{"cause", name_of(finding.cause)},
                          {"fails", verdict_of(finding.cause) == Verdict::fail},
                          {"call", call ? Json(*call) : Json()}});
    }
    return findings;
  }

  std::optional<Json> amend_draft(const std::string& verb, const Json& request, const Arguments& arguments) {
    if (verb == "strided") {
      amend(report, request.at("finding"), request.get<Strided>());
    } else if (verb == "kept_in_f32") {
      amend(report, request.at("finding"), request.get<KeptInF32>());
    } else if (verb == "other_code") {
      amend(report, request.at("finding"), request.get<OtherCode>());
    } else if (verb == "raised") {
      add_exception(report, request, request.at("place"));
    } else if (verb == "wrong_once") {
      add_wrong_once(report, request);
    } else if (verb == "wrong_unwatched") {
      add_wrong_unwatched(report, trace, request);
    } else if (verb == "miscompiled") {
      add_miscompilation(report, trace, request);
    } else if (verb == "wrong_only_in_eager") {
      report.notes.emplace_back(PyTorchFact{WrongOnlyInEager{request}});
    } else if (verb == "gap") {
      add_gap(report, gap_in(request));
    } else if (verb == "coverage") {
      add_coverage(report, request.at("healthy"), request.at("unchecked"));
    } else if (verb == "reproducer") {
      const std::map<std::string, std::string> files{{"reproduce.py", arguments.text("script").value()},
                                                     {"tensors.pt", arguments.text("tensors").value()}};
      add_reproducer(report, trace.options, request, files, tensors_in(arguments));
    } else {
      return std::nullopt;
    }
    return Json();
  }

  static TensorMap tensors_in(const Arguments& arguments) {
    TensorMap tensors;
    for (const ArrayView& view : arguments.arrays()) tensors[name_in(view)] = view_of(view);
    return tensors;
  }

  Json open_export() {
    Json inputs = Json::array();
    for (const ValueInfo& input : exported.emplace(trace.model.path, trace).model().graph.inputs) {
      inputs.push_back({{"name", input.name},
                        {"is_float", input.dtype ? Json(is_float(*input.dtype)) : Json()},
                        {"rank", input.dimensions ? Json(input.dimensions->size()) : Json()}});
    }
    return inputs;
  }

  Json report_on_export(Exported& file, bool module_draws) {
    std::optional<std::size_t> call;
    report = file.report(module_draws, call);
    const Parted* parted = find_fact<PyTorchFact, Parted>(report.findings.front().facts);
    if (parted == nullptr || !parted->refusal.empty()) return {};
    return {{"is_explained", parted->why != Parted::Why::unknown},
            {"file_draws", file.draws()},
            {"call", call ? Json(*call) : Json()}};
  }

  Json check_export(const std::string& verb, const Json& request, const Arguments& arguments) {
    if (verb == "open_export") return open_export();
    Exported& file = exported.value();
    if (verb == "run_export") return file.run(request);
    if (verb == "export_agrees_with") return file.agrees_with(tensors_in(arguments));
    if (verb == "report_on_export") return report_on_export(file, request);
    if (verb == "add_runtime") {
      file.add_runtime(request, report);
    } else {
      const Parted::Why why = verb == "training_mode" ? Parted::Why::training_mode
                              : verb == "frozen_size" ? Parted::Why::frozen_size
                                                      : Parted::Why::frozen_branch;
      explain_parting(report, why, request.at("confirmed"), request.value("source", ""),
                      request.value("file_trains", false));
      if (const Place place = request.value("place", Place{}); !place.op_type.empty()) move_parting(report, place);
    }
    return {};
  }

  Trace trace;
  Report report;
  std::optional<Exported> exported;
};

PyTorchSession::PyTorchSession(const Arguments& arguments) : state_(std::make_unique<State>(arguments)) {
  check_reproducer_folder(state_->trace.options);
}

PyTorchSession::~PyTorchSession() = default;

std::string PyTorchSession::answer(const std::string& verb, const Arguments& arguments) {
  const Json request = Json::parse(arguments.text("request").value());
  std::optional<Json> answer = state_->record(verb, request, arguments);
  if (!answer) answer = state_->check(verb, request, arguments);
  if (!answer) answer = state_->draft(verb);
  if (!answer) answer = state_->amend_draft(verb, request, arguments);
  if (!answer) answer = state_->check_export(verb, request, arguments);
  return answer->dump(-1, ' ', false, Json::error_handler_t::replace);
}

Report PyTorchSession::finish() {
  using namespace reproducer_facts;
  Report& report = state_->report;
  decide(report);
  const bool has_word = std::ranges::any_of(report.notes, [](const Fact& note) { return note.in<ReproducerFact>(); });
  if (!state_->trace.options.reproducer.empty() && !report.reproducer && !has_word) {
    const Hindrance obstacle = report.verdict() != Verdict::fail ? Hindrance::no_fault
                               : state_->exported                ? Hindrance::fault_in_conversion
                                                                 : Hindrance::in_no_one_call;
    report.notes.emplace_back(ReproducerFact{NotWritten{obstacle}});
  }
  return std::move(report);
}

}  // namespace whydiff::python
