#include "commands/compare/compare.h"
#include "platform/storage.h"
#include "render/html.h"
#include "render/json.h"
#include "render/text.h"
#include "render/wording/suggestions.h"
// After the inner headers.
#include "arguments.h"

namespace whydiff::v1 {
namespace {

/// The path, or else the label of the arrays, which are then put in `arrays`.
std::string take(const Dump& dump, const std::string& label, std::optional<TensorSource>& arrays) {
  if (const auto* path = std::get_if<std::string>(&dump)) {
    if (path->empty()) throw Error(label + " is an empty path. Give a file or a folder.");
    return *path;
  }
  std::vector<formats::Array> all;
  if (const auto* tensor = std::get_if<TensorView>(&dump)) {
    all.push_back(array_of(std::nullopt, *tensor));
  } else {
    for (const auto& [name, each] : std::get<NamedTensors>(dump)) all.push_back(array_of(name, each));
  }
  arrays = formats::open_arrays(label, all);
  return label;
}

CompareRequest request_of(const Dump& reference, const Dump& target, const CompareOptions& options) {
  CompareRequest request{.model = options.model, .target_model = options.target_model, .map = options.map_file};
  request.reference = take(reference, "<reference>", request.reference_arrays);
  request.target = take(target, "<target>", request.target_arrays);
  if (options.inputs) {
    std::optional<TensorSource> arrays;
    const std::string path = take(*options.inputs, "<inputs>", arrays);
    arrays ? request.inputs.arrays.push_back(*arrays) : request.inputs.inputs.push_back(path);
  }
  return request;
}

Options inner_options(const CompareOptions& given) {
  Options options{.requirement = {given.min_cosine, given.max_relative_l2, given.max_mismatch, given.atol},
                  .input_nodes = given.input_nodes,
                  .output_nodes = given.output_nodes,
                  .closeup = kQuickCloseup};
  if (given.precision) options.precision = static_cast<whydiff::DType>(*given.precision);
  check_ranges(options);
  return options;
}

}  // namespace

struct Report::Contents {
  whydiff::Report report;
};

Verdict Report::verdict() const { return static_cast<Verdict>(contents_->report.verdict()); }

std::vector<Finding> Report::findings() const {
  std::vector<Finding> findings;
  findings.reserve(contents_->report.findings.size());
  for (const whydiff::Finding& inner : contents_->report.findings) {
    const Wording wording = wording_in(contents_->report, inner);
    findings.push_back({std::string(name_of(inner.cause)), inner.nodes, inner.tensor, inner.index, inner.confirmed,
                        wording.summary, wording.details, whole_advice(wording)});
  }
  return findings;
}

std::vector<ComparedTensor> Report::tensors() const {
  std::vector<ComparedTensor> tensors;
  tensors.reserve(contents_->report.tensors.size());
  for (const TensorRow& row : contents_->report.tensors) {
    tensors.push_back({row.index, row.name, row.shape, row.meets_requirement, std::nullopt, sentence_of(row.problem)});
    if (const auto& metrics = row.metrics) {
      tensors.back().metrics = {metrics->cosine, metrics->relative_l2, metrics->max_abs,
                                metrics->non_finite_mismatches};
    }
  }
  return tensors;
}

std::string Report::text() const { return render_text(contents_->report, {}); }
std::string Report::json() const { return render_json(contents_->report); }
std::string Report::html() const { return render_html(contents_->report); }

Report compare(const Dump& reference, const Dump& target, const CompareOptions& options) {
  return with_public_errors([&] {
    Report::Contents contents{whydiff::compare(request_of(reference, target, options), inner_options(options))};
    add_storage_notes(contents.report.notes);
    return Report(std::make_shared<Report::Contents>(std::move(contents)));
  });
}

}  // namespace whydiff::v1
