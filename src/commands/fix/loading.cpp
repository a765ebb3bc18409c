#include "commands/fix/loading.h"

#include <algorithm>

#include "causes/search.h"
#include "core/error.h"
#include "core/progress.h"
#include "findings/facts/fix.h"
#include "runtime/locate.h"
#include "runtime/session.h"

namespace whydiff {

Loaders::Loaders(const Model& original, double timeout, Facts& notes)
    : original_(original), timeout_(timeout), notes_(notes) {
  for (const char* spec : {"ort", "openvino"}) {
    try {
      find_library(parse_spec(spec));
      specs_.emplace_back(spec);
    } catch (const Error&) {
      notes.emplace_back(FixFact{fix_facts::RuntimeNotTried{spec}});
    }
  }
}

std::string Loaders::load_on(const std::string& spec, const Model& model) {
  report_progress("loading the model on " + spec);
  try {
    const std::unique_ptr<Session> session = open_session(parse_spec(spec), timeout_);
    session->load(model);
    return fmt::format("{} {}", session->identity().runtime, session->identity().version);
  } catch (const Error& error) {
    refusal_ = error.what();
  } catch (const WorkerFailure& failure) {
    refusal_ = fmt::format("{} {}.", spec, failure.what());
  }
  // The file is a temporary one, of whose path the user knows nothing.
  if (const std::size_t at = refusal_.find(model.path); at != std::string::npos && model.path != original_.path)
    refusal_.replace(at, model.path.size(), "the converted model");
  return "";
}

std::optional<Names> Loaders::load(const Model& model) {
  Names runtimes;
  for (const std::string& spec : Names(specs_)) {
    if (const std::string runtime = load_on(spec, model); !runtime.empty()) {
      runtimes.push_back(runtime);
    } else if (load_on(spec, original_).empty()) {
      notes_.emplace_back(FixFact{fix_facts::RuntimeNotTried{spec, refusal_}});
      std::erase(specs_, spec);
    } else {
      return std::nullopt;
    }
  }
  return runtimes;
}

Names Loaders::load_where_possible(const Model& model) {
  Names runtimes;
  for (const std::string& spec : specs_) {
    const std::string runtime = load_on(spec, model);
    if (runtime.empty()) notes_.emplace_back(FixFact{fix_facts::NoKernels{spec, refusal_}});
    if (!runtime.empty()) runtimes.push_back(runtime);
  }
  return runtimes;
}

void Loaders::find_unsupported(Mixer& mixer) {
  const auto op_type = [&](std::size_t position) { return original_.graph.nodes[position].op_type; };
  const auto nodes_of_kinds = [&](const Names& kinds) {
    NodeList nodes = mixer.choices();
    std::erase_if(nodes, [&](std::size_t position) { return std::ranges::count(kinds, op_type(position)) == 0; });
    return nodes;
  };
  const auto loads_without = [&](const Names& kinds) {
    Mixer trial = mixer;
    for (const std::size_t position : nodes_of_kinds(kinds)) trial.leave_unconverted(position, Obstacle::refused);
    const ScratchModel model(original_, trial.mixed({}));
    return load(model.model).has_value();
  };
  NameSet kinds;
  for (const std::size_t position : mixer.choices()) kinds.insert(op_type(position));
  const Names all(kinds.begin(), kinds.end());
  if (loads_without({}) || !loads_without(all)) return;
  for (const std::size_t position : nodes_of_kinds(minimal_subset(all, loads_without))) {
    mixer.leave_unconverted(position, Obstacle::refused);
  }
}

}  // namespace whydiff
