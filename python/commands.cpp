// Turns keywords into each command's request, as `src/cli` does with flags.

#include "commands.h"

#include <cmath>

#include "commands/compare/shards.h"
#include "commands/doctor/doctor.h"
#include "commands/dump/dump.h"
#include "commands/fix/fix.h"
#include "commands/generate/generate.h"
#include "commands/kernel/kernel.h"
#include "commands/kernel/trajectories.h"
#include "commands/run/run.h"
#include "commands/soak/soak.h"
#include "judge/live_side.h"
#include "onset/table_advisor.h"
#include "runtime/secrets.h"

namespace whydiff::python {
namespace {

InputRequest input_request(const Arguments& given) {
  const std::optional<DType> dtype = given.dtype("input_dtype");
  return {.inputs = given.texts("inputs"),
          .shapes = given.texts("shapes"),
          .seed = given.count("seed"),
          .layout = given.text("input_layout").value_or(""),
          .dtype = dtype ? std::string(name_of(*dtype)) : "",
          .images = {given.texts("mean"), given.texts("scale"), given.text("channel_order").value_or("rgb")},
          .arrays = given.sources("inputs")};
}

CompareRequest compare_request(const Arguments& given) {
  CompareRequest request{.model = given.path("model"),
                         .target_model = given.path("target_model"),
                         .inputs = input_request(given),
                         .map = given.path("map_file"),
                         .dtype = given.dtype("dtype"),
                         .names_all = given.has("verbose")};
  const auto side = [&](const std::string& key, std::optional<TensorSource>& in_memory) {
    const std::vector<TensorSource> arrays = given.sources(key);
    return arrays.empty() ? given.path(key) : in_memory.emplace(arrays.front()).label;
  };
  request.reference = side("reference", request.reference_arrays);
  request.target = side("target", request.target_arrays);
  return request;
}

RunRequest run_request(const Arguments& given) {
  return {given.path("model"), given.path("target_model"), given.text("reference"), given.text("target"),
          input_request(given)};
}

GenerateRequest generate_request(const Arguments& given) {
  GenerateRequest request{given.path("model"), given.path("target_model"), given.text("reference"),
                          given.text("target"), given.text("prompt")};
  if (const std::optional<std::string> ids = given.text("prompt_ids")) {
    Tokens& tokens = request.prompt_ids.emplace();
    for (const std::string& id : split(*ids, ',')) {
      if (!id.empty()) tokens.push_back(std::stoll(id));
    }
  }
  request.tokens = static_cast<std::int64_t>(given.count("tokens"));
  request.max_kl = given.real("max_kl").value();
  return request;
}

FixRequest fix_request(const Arguments& given) {
  return {.model = given.path("model"),
          .output = given.path("output"),
          .inputs = input_request(given),
          .precision = given.dtype("precision"),
          .like = given.text("like"),
          .target_model = given.path("target_model"),
          .remedies = given.texts("remedies"),
          .target = given.text("target"),
          .prompts = given.texts("prompts"),
          .max_kl = given.real("max_kl"),
          .max_mean_kl = given.real("max_mean_kl")};
}

SoakRequest soak_request(const Arguments& given) {
  return {.models = given.texts("models"),
          .target = given.text("target").value(),
          .reference = given.text("reference").value_or(""),
          .inputs = input_request(given),
          .requests = static_cast<int>(given.count("requests")),
          .samples = static_cast<int>(given.count("samples")),
          .batch = static_cast<int>(given.count("batch")),
          .iterations = static_cast<std::int64_t>(given.count("iterations")),
          .seconds = given.real("duration").value_or(0),
          .fresh = given.has("policy") ? std::optional(given.text("policy") == "fresh") : std::nullopt,
          .synchronous = given.has("sync"),
          .most_growth = std::llround(given.real("max_growth").value() * (1 << 20))};
}

Report comparison(const Arguments& given, const Options& options) {
  const CompareRequest request = compare_request(given);
  const std::optional<std::string> axis = given.text("time_axis");
  if (!axis) return compare(request, options);
  return compare_trajectories({request.reference, request.target, request.reference_arrays, request.target_arrays},
                              std::stoi(*axis), options);
}

CommandResult dump_or_failure(const Arguments& given, const Options& options) {
  const DumpRequest request{given.path("model"), given.text("on").value(), input_request(given), given.path("output")};
  try {
    return dump(request, options);
  } catch (const WorkerFailure& failure) {
    Report report{"dump", request.model, {}, {shown_spec(request.on)}};
    report.findings.push_back(failure_finding(failure, report.target.label, WrongSide::target));
    return report;
  }
}

Report repair(const Arguments& given, Options options) {
  // Here it is the type to convert to, and says nothing about a device.
  options.precision.reset();
  return fix(fix_request(given), options);
}

Report examination(const Arguments& given, const Options& options) {
  if (const std::optional<std::string> code = given.text("explain")) return explain_error(*code);
  return given.has("from_") ? examine_clinfo(given.path("from_")) : examine_machine(options.timeout);
}

}  // namespace

CommandResult execute(const std::string& verb, const Arguments& given, const Options& options) {
  if (verb == "run") return run(run_request(given), options);
  if (verb == "compare") return comparison(given, options);
  if (verb == "generate") return generate(generate_request(given), options);
  if (verb == "dump") return dump_or_failure(given, options);
  if (verb == "inspect") return inspect(given.path("path"));
  if (verb == "advise") return advise_on_table(given.path("result"), options);
  if (verb == "fix") return repair(given, options);
  if (verb == "soak") return soak(soak_request(given), options);
  if (verb == "doctor") return examination(given, options);
  if (verb == "kernel") {
    return diagnose_kernel({given.path("case"), given.text("reference").value(), given.text("target").value()},
                           options);
  }
  if (verb == "count_shards") return count_shards(compare_request(given), given.count("most"));
  const Names shards = given.texts("shards");
  return merge_shards(compare_request(given), options, {shards.begin(), shards.end()});
}

std::string run_shard(const Arguments& given, const Options& options) {
  return compare_shard(compare_request(given), options,
                       {given.count("index"), given.count("count"), given.path("folder")});
}

}  // namespace whydiff::python
