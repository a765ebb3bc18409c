#include "findings/reproducer_results.h"

#include <fmt/core.h>

#include "ir/origin.h"
#include "render/json_values.h"
#include "render/sections.h"

namespace whydiff {
namespace {

using ScriptOutcome = Reproducer::ScriptRun::Outcome;

Names original_values(const Reproducer& reproducer) {
  Names names = reproducer.original_tensors;
  for (const std::string& node : reproducer.original_nodes) names.push_back("the constants inside " + node);
  return names;
}

std::string script_remark(const Reproducer::ScriptRun& script) {
  switch (script.outcome) {
    case ScriptOutcome::no_python:
      return "reproduce.py was not run, as the runtime is not a package of a Python environment.";
    case ScriptOutcome::remote: return "reproduce.py was not run here. Copy the folder to the device to run it.";
    case ScriptOutcome::could_not_run: return "reproduce.py could not be run: " + as_sentence(script.last_words);
    case ScriptOutcome::shows_nothing:
      return "But reproduce.py does not show it. It ended with: " +
             (script.last_words.empty() ? "nothing" : script.last_words);
    case ScriptOutcome::fails: break;
  }
  return "reproduce.py was run too, and fails.";
}

std::string run_remark(const Reproducer& reproducer) {
  const BugReport& bug = reproducer.bug;
  if (reproducer.reproduced)
    return fmt::format("Run on {}: it shows the fault. {}", bug.side.label, script_remark(reproducer.script));
  if (bug.form != BugReport::Form::model) return script_remark(reproducer.script);
  return fmt::format("{} it holds the device's recorded output beside the expected one.",
                     bug.setup ? "The fault did not show again in these nodes alone:" : "It was not rerun:");
}

std::string sharing_remark(const Reproducer& reproducer) {
  const std::string own = listed(original_values(reproducer), 4);
  std::string remark = own.empty() ? "It holds none of your weights or data" : "It holds your own values of " + own;
  if (reproducer.survives_random_values) {
    remark += *reproducer.survives_random_values
                  ? (own.empty() ? ": the fault shows with random ones too" : ", and random ones of the rest")
                  : ": the fault does not show with random ones";
  }
  remark += ". It keeps the model's names of nodes and tensors";
  if (!reproducer.original_settings.empty())
    remark += ", and the values of these small constants: " + listed(reproducer.original_settings, 3);
  return remark + ".";
}

Names remarks_on(const Reproducer& reproducer) {
  Names remarks{run_remark(reproducer), sharing_remark(reproducer)};
  if (reproducer.was_cut_short) remarks.emplace_back("The search for fewer nodes reached its limit.");
  return remarks;
}

}  // namespace

void add_json(const Reproducer& reproducer, Json& document) {
  Names nodes;
  for (const Node& node : reproducer.bug.nodes) nodes.push_back(shown_name(node));
  Json& object = document["reproducer"] = {{"path", reproducer.path},
                                           {"nodes", nodes},
                                           {"bytes", reproducer.bytes},
                                           {"reproduced", reproducer.reproduced},
                                           {"script_fails", reproducer.script.outcome == ScriptOutcome::fails}};
  if (reproducer.survives_random_values) object["survives_random_values"] = *reproducer.survives_random_values;
  object["original_tensors"] = original_values(reproducer);
  object["original_settings"] = reproducer.original_settings;
  object["remarks"] = remarks_on(reproducer);
}

void add_text(const Reproducer& reproducer, const TextStyle& /*style*/, Page& page) {
  page.end_line()
      .add(fmt::format("Reproducer: {} ({}, {} kB)", reproducer.path, counted(reproducer.bug.nodes.size(), "node"),
                       with_commas((reproducer.bytes + 999) / 1000)),
           Tone::strong)
      .end_line();
  for (const std::string& remark : remarks_on(reproducer)) page.paragraph(remark, 2);
}

}  // namespace whydiff
