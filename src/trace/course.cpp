#include "trace/course.h"

#include <algorithm>

#include "core/deadline.h"
#include "core/progress.h"
#include "ir/operators.h"
#include "ir/origin.h"
#include "runtime/interpreter.h"
#include "trace/spill.h"

namespace whydiff {
namespace {

/// Runs as little of a growing model as each question needs, and nothing twice. Most conditions are inputs.
class Follower {
 public:
  Follower(const Model& so_far, Recording recording, const CourseSources& sources)
      : model_(so_far),
        tensors_(std::move(recording)),
        spill_(sources.memory / std::ssize(sources.recordings)),
        interpreter_(so_far, sources.timeout),
        timeout_(sources.timeout),
        end_(Deadline::in(sources.timeout)) {}

  std::optional<std::int64_t> answer(const Question& question) {
    run(missing_for(question.tensor));
    const std::optional<exact::Value> value = find(question.tensor);
    if (!value || value->sequence) return std::nullopt;
    const Tensor& tensor = value->tensor;
    if (question.axis) {
      const std::int64_t rank = std::ssize(tensor.shape());
      if (*question.axis < -rank || *question.axis >= rank) return std::nullopt;
      return tensor.shape()[(*question.axis + rank) % rank];
    }
    if (tensor.size() != 1) return std::nullopt;
    return converted(tensor, DType::i64).values<std::int64_t>()[0];
  }

 private:
  std::optional<exact::Value> find(const std::string& name) const {
    if (model_.graph.initializers.contains(name)) return exact::Value(model_.graph.initializers.at(name));
    if (sequences_.contains(name)) return sequences_.at(name);
    if (!tensors_.contains(name)) return std::nullopt;
    const Tensor tensor = load(tensors_, name);
    return exact::Value(tensor, types_.contains(name) ? types_.at(name) : tensor.dtype());
  }

  NodeList missing_for(const std::string& tensor) {
    const std::vector<Node>& nodes = model_.graph.nodes;
    for (; indexed_ < nodes.size(); ++indexed_) {
      for (const std::string& name : nodes[indexed_].outputs) unrun_[name] = indexed_;
    }
    std::set<std::size_t> missing;
    for (Names pending{tensor}; !pending.empty();) {
      const auto maker = unrun_.extract(pending.back());
      pending.pop_back();
      if (!maker || tensors_.contains(maker.key()) || !missing.insert(maker.mapped()).second) continue;
      std::ranges::move(nodes[maker.mapped()].reads(), std::back_inserter(pending));
    }
    return {missing.begin(), missing.end()};
  }

  void run(const NodeList& nodes) {
    std::size_t done = 0;
    Walk walk{[this](const std::string& name) { return find(name); }};
    walk.on_failure = [](std::size_t /*position*/, const std::string& /*reason*/) {};
    walk.after = [&](std::size_t position, exact::Values& outputs) {
      report_progress("following the control flow on exact");
      const auto loan = interpreter_.borrowed().find(position);
      // Each run would take a course of its own.
      const bool draws = draws_random_numbers(model_.graph.nodes[position]) ||
                         (loan != interpreter_.borrowed().end() && loan->second.may_draw);
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        const std::string& name = model_.graph.nodes[position].outputs[i];
        std::optional<exact::Value>& output = outputs[i];
        if (draws) output.reset();
        if (!output) continue;
        unrun_.erase(name);
        if (output->sequence) {
          sequences_[name] = *output;
        } else {
          tensors_[name] = spill_.keep(name, output->tensor);
          types_[name] = output->type;
        }
      }
      done = std::min(done + 1, nodes.size() - 1);
    };
    try {
      const Deadline deadline(end_);
      interpreter_.run(nodes, walk);
    } catch (const DeadlinePassed&) {
      const Node& node = model_.graph.nodes[nodes.at(done)];
      throw Overdue("exact", node.origin.scope.empty() ? shown_name(node) : node.origin.scope[0].node, model_.path,
                    timeout_);
    }
  }

  const Model& model_;
  Recording tensors_;
  std::map<std::string, DType> types_;
  std::map<std::string, exact::Value> sequences_;
  /// The makers of the tensors that have not been tried, among the first `indexed_` nodes.
  std::unordered_map<std::string, std::size_t> unrun_;
  std::size_t indexed_ = 0;
  Spill spill_;
  Interpreter interpreter_;
  double timeout_;
  Deadline::Time end_;
};

}  // namespace

Flattening follow_course(const Model& model, const CourseSources& sources, const FlatteningRules& rules) {
  const auto make_oracle = [&](const Model& so_far) -> Oracle {
    std::vector<std::shared_ptr<Follower>> followers;
    followers.reserve(sources.recordings.size());
    for (const Recording& recording : sources.recordings)
      followers.push_back(std::make_shared<Follower>(so_far, recording, sources));
    return [followers](const Question& question) {
      const std::optional<std::int64_t> answer = followers.front()->answer(question);
      const auto agrees = [&](const auto& follower) { return follower->answer(question) == answer; };
      return answer && std::all_of(followers.begin() + 1, followers.end(), agrees) ? answer : std::nullopt;
    };
  };
  return flatten(model, make_oracle, rules);
}

std::optional<Tensor> computed_from(const Recording& recording, const Model& model, const std::string& tensor,
                                    double timeout) {
  std::optional<Tensor> result;
  Walk walk{[&](const std::string& name) {
    return recording.contains(name) ? std::optional(exact::Value(load(recording, name))) : std::nullopt;
  }};
  walk.on_failure = [](std::size_t /*position*/, const std::string& /*reason*/) {};
  walk.after = [&](std::size_t position, exact::Values& outputs) {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const std::optional<exact::Value>& output = outputs[i];
      if (output && !output->sequence && model.graph.nodes[position].outputs[i] == tensor) result = output->tensor;
    }
  };
  const auto is_leaf = [&](const std::string& name) { return name != tensor && recording.contains(name); };
  Interpreter(model, timeout).run(Edges(model.graph).nodes_behind({tensor}, is_leaf), walk);
  return result;
}

}  // namespace whydiff
