#include "render/json.h"

#include "core/parallel.h"
#include "render/json_values.h"
#include "render/sections.h"
#include "render/wording/arithmetic.h"
#include "render/wording/metrics.h"
#include "render/wording/suggestions.h"
#include "render/wording/wording.h"
#include "replay/facts.h"

namespace whydiff {
namespace {

/// Raised only when a key changes its meaning or goes away.
constexpr int kSchema = 1;

/// An object copies all that it holds whenever it grows, so one of a tensor's row starts with room for its keys.
Json roomy_object() {
  Json object = Json::object();
  object.get_ref<Json::object_t&>().reserve(16);
  return object;
}

Json evidence_json(const Evidence& evidence) {
  Json object = Json::object();
  for (const EvidenceItem& fact : evidence) {
    object[fact.key] = std::visit(
        []<typename T>(const T& value) -> Json {
          if constexpr (std::is_same_v<T, double>) {
            return number(value);
          } else if constexpr (std::is_same_v<T, std::vector<Evidence>>) {
            return list_of(value, evidence_json);
          } else {
            return value;
          }
        },
        fact.value);
  }
  return object;
}

Json part_json(const Part& part) { return evidence_json(part_evidence(part)); }

Json difference_json(const Difference& difference) {
  Json object = roomy_object();
  object["at"] = difference.at;
  object["expected"] = number(difference.expected);
  object["got"] = number(difference.got);
  return object;
}

Json finding_json(const Report& report, const Finding& finding) {
  Json object{{"cause", name_of(finding.cause)}};
  set_unless_empty(object, "nodes", finding.nodes);
  set_unless_empty(object, "tensor", finding.tensor);
  if (finding.index) object["index"] = *finding.index;
  set_unless_empty(object, "items", finding.items);
  if (finding.request) object["request"] = *finding.request;
  if (finding.step) object["step"] = *finding.step;
  set_unless_empty(object, "passes", finding.passes);
  if (finding.wrong_side) object["wrong_side"] = name_of(*finding.wrong_side);
  if (finding.confirmed) object["confirmed"] = *finding.confirmed;
  const Wording wording = wording_in(report, finding);
  object["summary"] = wording.summary;
  set_unless_empty(object, "details", wording.details);
  object["evidence"] = evidence_json(wording.evidence);
  set_unless_empty(object["evidence"], "examples", list_of(finding.examples, difference_json));
  object["advice"] = whole_advice(wording);
  set_unless_empty(object, "commands", wording.commands);
  return object;
}

Json side_json(const SideStatistics& side) {
  Json object = roomy_object();
  object["dtype"] = name_of(side.dtype);
  object["min"] = number(side.min);
  object["max"] = number(side.max);
  object["mean"] = number(side.mean);
  object["deviation"] = number(side.deviation);
  object["nan_count"] = side.nan_count;
  object["inf_count"] = side.inf_count;
  object["fits_f16"] = side.fits_f16;
  object["fits_bf16"] = side.fits_bf16;
  return object;
}

Json metrics_json(const Metrics& metrics) {
  Json object = roomy_object();
  object["cosine"] = number(metrics.cosine);
  object["relative_l2"] = number(metrics.relative_l2);
  object["max_abs"] = number(metrics.max_abs);
  object["mean_abs"] = number(metrics.mean_abs);
  object["rms"] = number(metrics.rms);
  object["max_relative"] = number(metrics.max_relative);
  object["mean_relative"] = number(metrics.mean_relative);
  object["count"] = metrics.count;
  object["finite_count"] = metrics.finite_count;
  object["unequal_count"] = metrics.unequal_count;
  object["non_finite_mismatches"] = metrics.non_finite_mismatches;
  object["reference"] = side_json(metrics.reference);
  object["target"] = side_json(metrics.target);
  object["worst"] = list_of(metrics.worst, difference_json);
  if (!metrics.parts.empty()) object["parts"] = list_of(metrics.parts, part_json);
  return object;
}

Json row_json(const TensorRow& row) {
  Json object = roomy_object();
  object["index"] = row.index;
  object["name"] = row.name;
  set_unless_empty(object, "node", row.node);
  set_unless_empty(object, "op_type", row.op_type);
  object["role"] = name_of(row.role);
  object["shape"] = row.shape;
  object["meets_requirement"] = row.meets_requirement;
  if (row.score) object["score"] = number(*row.score);
  if (row.metrics) object["metrics"] = metrics_json(*row.metrics);
  set_unless_empty(object, "problem", sentence_of(row.problem));
  return object;
}

Json placement_json(const Placement& placement) {
  Json object{{"asked", placement.asked}};
  if (placement.share) object["fallback_share"] = 1 - *placement.share;
  object["fallback_devices"] = placement.others;
  set_unless_empty(object, "fallback_nodes", placement.fallen_nodes);
  return object;
}

Json identity_json(const Identity& identity) {
  Json object = Json::object();
  set_unless_empty(object, "label", identity.label);
  set_unless_empty(object, "runtime", identity.runtime);
  set_unless_empty(object, "version", identity.version);
  set_unless_empty(object, "library", identity.library);
  set_unless_empty(object, "device", identity.device);
  if (identity.precision) object["precision"] = name_of(*identity.precision);
  if (const std::optional<DeviceModel> device = arithmetic_of(identity)) {
    for (const auto& [field, word] : fields_of(*device)) object["arithmetic"][field] = word;
  }
  for (const auto& [provider, device] : identity.other_arithmetic) {
    for (const auto& [field, word] : fields_of(device)) object["other_arithmetic"][provider][field] = word;
  }
  if (identity.asked_precision) object["asked_precision"] = name_of(*identity.asked_precision);
  if (identity.placement) object["placement"] = placement_json(*identity.placement);
  set_unless_empty(object, "bound_inputs", identity.bound_inputs);
  return object;
}

Json unchecked_json(const UncheckedNode& node) {
  return {{"node", node.node}, {"op_type", node.op_type}, {"reason", sentence_of(node.reason)}};
}

Json sample_json(const SampleResult& sample) {
  return {{"name", sample.name}, {"fails", sample.fails}, {"relative_l2", number(sample.relative_l2)}};
}

Json item_json(const Listing::Item& item) {
  Json object{{"index", item.index}, {"name", item.name}};
  if (item.role != Role::unknown) object["role"] = name_of(item.role);
  set_unless_empty(object, "dtype", item.dtype);
  set_unless_empty(object, "shape", item.shape);
  set_unless_empty(object, "node", item.node);
  return object;
}

std::string text_of(const Json& document) { return document.dump(1, ' ', true, Json::error_handler_t::replace) + "\n"; }

/// The document with the rows as its last key. As one tree, 20,000 rows would take 150 MB, so each is written alone.
std::string text_with_rows(const Json& document, const std::vector<TensorRow>& rows) {
  constexpr std::size_t kRowsAtOnce = 1024;
  std::string text = text_of(document);
  text.replace(text.rfind("\n}"), std::string::npos, ",\n \"tensors\": [");
  for (std::size_t first = 0; first < rows.size(); first += kRowsAtOnce) {
    Names parts(std::min(kRowsAtOnce, rows.size() - first));
    parallel_for(std::ssize(parts), [&](std::int64_t i) {
      const std::string row = text_of(row_json(rows[first + i]));
      for (std::size_t line = 0, end = 0; line < row.size(); line = end + 1) {
        end = row.find('\n', line);
        parts[i].append("\n  ").append(row, line, end - line);
      }
    });
    for (const std::string& part : parts) text.append(part).push_back(',');
  }
  text.pop_back();
  text += "\n ]\n}\n";
  return text;
}

}  // namespace

std::string render_json(const Report& report) {
  Json document{{"schema", kSchema}, {"verdict", name_of(report.verdict())}};
  if (!report.error.empty()) document["error"]["message"] = report.error;
  set_unless_empty(document, "command", report.command);
  set_unless_empty(document, "model", report.model);
  set_unless_empty(document, "target_model", report.target_model);
  set_unless_empty(document, "reference", identity_json(report.reference));
  set_unless_empty(document, "target", identity_json(report.target));
  if (const auto* seen = find_fact<ReplayFact, replay_facts::Sensitivity>(report.notes)) {
    document["smallest_fault"] = {{"typical", number(seen->typical)}, {"worst", number(seen->worst)}};
    set_unless_empty(document["smallest_fault"], "worst_node", seen->worst_node);
  }
  document["findings"] = Json::array();
  for (const Finding& finding : report.findings) document["findings"].push_back(finding_json(report, finding));
  set_unless_empty(document, "notes", sentences_of(report.notes));
  if (!report.samples.empty()) {
    document["samples"] = {{"count", report.samples.size()},
                           {"failed", std::ranges::count(report.samples, true, &SampleResult::fails)},
                           {"diagnosed", report.diagnosed_sample},
                           {"results", list_of(report.samples, sample_json)}};
  }
  if (report.healthy_operators) {
    document["healthy_operators"] = *report.healthy_operators;
    document["unchecked"] = list_of(report.unchecked, unchecked_json);
    document["weakly_checked"] = list_of(report.weakly_checked, unchecked_json);
  }
  for_each_section(report, [&](const auto& section) { add_json(section, document); });
  if (command_headline(report).empty() || !report.tensors.empty() || report.generation) {
    document["unpaired"]["reference"] = report.unpaired_reference;
    document["unpaired"]["target"] = report.unpaired_target;
    if (!report.tensors.empty()) return text_with_rows(document, report.tensors);
    document["tensors"] = Json::array();
  }
  return text_of(document);
}

std::string render_json(const Listing& listing) {
  Json document{{"schema", kSchema}, {"command", listing.command}, {"path", listing.path}};
  if (listing.producer) document["producer"] = identity_json(*listing.producer);
  set_unless_empty(document, "notes", sentences_of(listing.notes));
  document["tensors"] = list_of(listing.tensors, item_json);
  return text_of(document);
}

}  // namespace whydiff
