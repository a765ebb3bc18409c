#include "commands/compare/bound_dump.h"

#include <algorithm>
#include <set>

#include "align/binding.h"
#include "align/declared.h"
#include "align/operands.h"
#include "align/readings.h"
#include "commands/compare/true_tensors.h"
#include "core/error.h"
#include "findings/facts/compare.h"
#include "formats/kind.h"
#include "formats/manifest.h"
#include "formats/untyped.h"
#include "ir/onnx/edited.h"
#include "trace/moved_nodes.h"

namespace whydiff {
namespace {

Placement untouched_placement(const formats::MixedRun& run, const Truth& truth) {
  Placement placement{.asked = run.asked, .share = 1, .ran_on = run.ran_on};
  for (const std::string& tensor : run.moved) placement.ran_on[tensor] = run.asked;
  double nodes = 0;
  for (const Node& node : truth.model.graph.nodes) {
    const std::string provider = provider_of(placement.ran_on, node);
    if (provider.empty() || truth.edges.is_constant(first_output_of(node))) continue;
    ++nodes;
    if (provider == run.asked) continue;
    placement.fallen_nodes.push_back(node.name);
    if (std::ranges::count(placement.others, provider) == 0) placement.others.push_back(provider);
  }
  if (nodes > 0) placement.share = 1 - static_cast<double>(placement.fallen_nodes.size()) / nodes;
  return placement;
}

/// A model's true values are kept wider than their types.
Outline outline_in(const Truth& truth, const std::string& name) {
  const Truth::Facts& facts = truth.facts.at(name);
  return {facts.type, facts.shape};
}

/// The entries that are left over may be from inside a branch, a loop or a function.
void bind_inner_tensors(const TensorSource& source, const Model& model, Binding& binding) {
  const Graph& outer = as_filed(model).graph;
  if (&outer == &model.graph || binding.unbound.empty()) return;
  const Edges edges(outer);
  for (auto& [name, entry] : bind_to_graph(source, model.graph).tensors) {
    if (!edges.producer(name) && !binding.tensors.contains(name) && std::erase(binding.unbound, entry.name) > 0)
      binding.tensors[name] = std::move(entry);
  }
}

}  // namespace

std::optional<Tensor> usable_input(const TensorEntry& entry, const ValueInfo& input,
                                   std::optional<formats::Layout> layout) {
  try {
    Facts said_later;
    const formats::Reader reader = fit_to_input(entry, input, {std::nullopt, layout}, said_later);
    if (!takes_shape(input, reader->shape())) return std::nullopt;
    return converted(reader->load(), input.dtype.value_or(reader->dtype()));
  } catch (const Error&) {
    // Fitting it reports why.
    return std::nullopt;
  }
}

BoundDump::BoundDump(WrongSide which, const Described& dump, const Model& model, std::size_t shown, Report& report)
    : which_(which), dump_(dump), shown_(shown) {
  const TensorSource& source = dump.source;
  Binding binding = bind_to_graph(source, as_filed(model).graph, dump.partners);
  bind_inner_tensors(source, model, binding);
  for (const auto& [name, entry] : binding.tensors) named_[entry.origin] = name;
  bind_operands(dump.clues, as_filed(model).graph, binding);
  // What the names leave unbound is not yet final, or no longer so.
  if (dump.clues.is_rewritten || (named_.empty() && !binding.tensors.empty())) binding.notes.clear();
  if (binding.tensors.empty() && source.entries.size() == 1 && model.graph.outputs.size() == 1) {
    const std::string& output = model.graph.outputs[0].name;
    binding = {{{output, source.entries[0]}}, {}, {}, {{source.entries[0].name, output}}};
  }
  formats::add_damage(source, binding.unbound, unreadable_);
  if (binding.tensors.empty()) {
    if (!unreadable_.empty()) throw Error("{}", unreadable_.front());
    if (!binding.repeated.empty()) {
      throw Error("{} has several files for each tensor, such as {}. Give each inference a folder of its own.",
                  source.label, binding.repeated.front());
    }
    throw Error(
        "no tensor in {} is named after a node or tensor of {}. Check that it is the right model, or pair them with "
        "--map and a TOML file that has, for each tensor, the lines [[{}]], name = \"its name in the dump\" and "
        "partner = \"its name in the model\". `whydiff inspect` lists the names in both.",
        source.label, model.path, name_of(which));
  }
  report.notes.insert(report.notes.end(), binding.notes.begin(), binding.notes.end());
  if (!binding.respelled.empty()) {
    report.notes.emplace_back(CompareFact{compare_facts::BoundUnderOtherNames{which, binding.respelled, shown}});
  }
  if (!dump.clues.is_rewritten) {
    (which == WrongSide::target ? report.unpaired_target : report.unpaired_reference) = binding.unbound;
  }
  for (auto& [name, entry] : binding.tensors) store(name, std::move(entry));
}

void BoundDump::store(const std::string& name, TensorEntry entry) {
  try {
    outlines_[name] = outline_of(entry.open());
    stored_[name] = std::move(entry);
  } catch (const Error& error) {
    if (std::ranges::count(unreadable_, std::string(error.what())) == 0) unreadable_.emplace_back(error.what());
  }
}

void BoundDump::identify(const Truth& truth) {
  const align::KnownTensors known = true_tensors(truth);
  std::map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < known.entries.size(); ++i) places[known.entries[i].name] = i;
  std::vector<align::Sought> sought;
  std::set<std::string> origins;
  for (const TensorEntry& entry : dump_.source.entries) {
    const auto named = named_.find(entry.origin);
    // With no true value to go by, the name stands.
    if (named != named_.end() && !places.contains(named->second)) continue;
    origins.insert(entry.origin);
    align::Sought& tensor = sought.emplace_back(align::Sought{entry});
    if (named == named_.end()) continue;
    tensor.known = places.at(named->second);
    tensor.is_fixed = !truth.edges.producer(named->second) || truth.edges.is_output(named->second) ||
                      dump_.partners.contains(entry.name);
  }
  identification_ = align::identify(sought, dump_.clues, known, dump_.source.label);
  std::erase_if(stored_, [&](const auto& stored) { return origins.contains(stored.second.origin); });
  std::erase_if(outlines_, [&](const auto& outline) { return !stored_.contains(outline.first); });
  unidentified_.clear();
  for (align::Sought& tensor : sought) {
    if (tensor.known && !stored_.contains(known.entries[*tensor.known].name)) {
      store(known.entries[*tensor.known].name, std::move(tensor.entry));
    } else {
      unidentified_.push_back(tensor.entry.name);
    }
  }
}

void BoundDump::add(const std::string& name, const Tensor& tensor) {
  if (stored_.emplace(name, entry_of(name, tensor)).second) outlines_[name] = {tensor.dtype(), tensor.shape()};
}

std::optional<Tensor> BoundDump::input(const ValueInfo& input, std::optional<formats::Layout> layout) const {
  if (!stored_.contains(input.name)) return std::nullopt;
  const TensorEntry& entry = stored_.at(input.name);
  if (shows_layout(input.name)) layout.reset();
  if (const auto stated = dump_.layout_of(entry)) layout = stated;
  return usable_input(entry, input, layout);
}

bool BoundDump::shows_layout(const std::string& name) const {
  return has_typed(name) && !align::is_flat(outlines_.at(name).shape);
}

bool BoundDump::has_typed(const std::string& name) const {
  return outlines_.contains(name) && outlines_.at(name).is_typed;
}

Recording BoundDump::typed() const {
  Recording tensors = stored_;
  std::erase_if(tensors, [&](const auto& entry) { return !outlines_.at(entry.first).is_typed; });
  return tensors;
}

Recording BoundDump::stand_ins(const Packing& packing) const {
  Recording tensors = typed();
  for (auto& [name, entry] : tensors) {
    Shape shape = outlines_.at(name).shape;
    if (packing.lacks_batch) shape.insert(shape.begin(), 1);
    Shape order = formats::plain_arrangement(shape).order;
    if (order.size() >= 4 && packing.layout != formats::Layout::plain) {
      const bool are_last = packing.layout == formats::Layout::channels_last;
      std::rotate(order.begin() + 1, are_last ? order.end() - 1 : order.begin() + 2, order.end());
    }
    if (!packing.lacks_batch && std::ranges::is_sorted(order)) continue;
    entry.open = [open = entry.open, shape, order] {
      return formats::permuted(formats::reshaped(open(), shape), order);
    };
  }
  return tensors;
}

void BoundDump::fit(const Truth& truth) {
  fits_.clear();
  if (dump_.clues.is_rewritten) identify(truth);
  for (const std::string& name : activations_of(truth.model.graph)) {
    if (!stored_.contains(name) || !truth.facts.contains(name)) continue;
    const TensorEntry& entry = stored_.at(name);
    fits_.push_back({name, &entry, &truth.tensors.at(name), outlines_.at(name), outline_in(truth, name),
                     !truth.edges.producer(name), false, dump_.layout_of(entry)});
  }
  fit_to_guides(fits_, true);
}

Recording BoundDump::fitted() const {
  Recording tensors = typed();
  for (const Fit& fit : fits_) {
    tensors[fit.name] = fit.fitted();
    if (fit.problem) tensors.erase(fit.name);
  }
  return tensors;
}

std::optional<Tensor> BoundDump::oddly_laid_out(const std::string& input) const {
  const auto fit = std::ranges::find(fits_, input, &Fit::name);
  return fit != fits_.end() && fit->has_layout_of_its_own && fit->own.is_typed ? std::optional(load(stored_, input))
                                                                               : std::nullopt;
}

bool BoundDump::is_coarse() const {
  return std::ranges::any_of(fits_, [](const Fit& fit) { return fit.own.is_coarse && !fit.is_input; });
}

Side BoundDump::side(const Truth& truth, const Names& left_out, Names& unreadable, Report& report) const {
  Side side{which_, {dump_.source.label}, std::nullopt, fitted()};
  side.identity.precision = dump_.source.precision;
  if (const std::optional<formats::MixedRun> run = formats::mixed_run_of(dump_.source)) {
    side.ran_on = run->ran_on;
    side.identity.placement = untouched_placement(*run, truth);
  }
  Names& unpaired = which_ == WrongSide::target ? report.unpaired_target : report.unpaired_reference;
  unpaired.insert(unpaired.end(), unidentified_.begin(), unidentified_.end());
  report.notes.insert(report.notes.end(), identification_.begin(), identification_.end());
  unreadable.insert(unreadable.end(), unreadable_.begin(), unreadable_.end());
  for (const auto& [name, entry] : stored_) {
    if (outlines_.at(name).is_typed || truth.facts.contains(name)) continue;
    unreadable.push_back(formats::untyped(entry.open())->complaint());
  }
  std::vector<Fit> kept;
  Names other_shape;
  for (const Fit& fit : fits_) {
    if (fit.outcome == Fit::Outcome::unreadable) unreadable.emplace_back(error_of(fit.problem.value()).what());
    if (fit.outcome == Fit::Outcome::in_doubt) unpaired.push_back(fit.entry->name);
    // A result with as many axes and another size is its operator's fault.
    const bool is_wrong_result = fit.own.shape.size() == fit.due.shape.size() && !fit.is_input &&
                                 element_count(fit.own.shape) != element_count(fit.due.shape);
    if ((fit.outcome == Fit::Outcome::unrelated && !is_wrong_result) || std::ranges::count(left_out, fit.name) > 0) {
      other_shape.push_back(fit.name);
      unpaired.push_back(fit.entry->name);
      side.tensors.erase(fit.name);
    } else {
      kept.push_back(fit);
    }
  }
  for (Fact& note : describe_fits(kept, which_, shown_)) report.notes.push_back(std::move(note));
  if (!other_shape.empty()) {
    report.notes.emplace_back(CompareFact{compare_facts::ShapesUnlikeModel{which_, other_shape, shown_}});
  }
  return side;
}

}  // namespace whydiff
