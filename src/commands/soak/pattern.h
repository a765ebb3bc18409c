#pragma once

#include "commands/soak/trial.h"

/// Putting a set of wrong outputs into words.
namespace whydiff {

/// Faults of one model, in order. There is at least one.
using Faults = std::vector<ledger::Fault>;

struct Phrase {
  /// A word for scripts.
  std::string kind;
  std::string text;
  /// Whether a verb after it is plural.
  bool is_plural = false;
};

/// Which requests they are: "Every request from the 6th".
Phrase which_requests(const Faults& faults, const Trial& trial, std::size_t model_count);

/// Whose outputs foreign ones are: "the 5th's output".
Phrase whose_outputs(const Faults& faults, std::span<const Workload> workloads);

/// The same for one of them.
std::string whose_output(const ledger::Fault& fault, std::span<const Workload> workloads);

/// Adds how a fault's values differ from the right ones, if they were kept.
void describe_values(const ledger::Fault& fault, const Trial& trial, const Workload& workload, Finding& finding);

}  // namespace whydiff
