#pragma once

#include <functional>
#include <vector>

#include "align/pairing.h"
#include "findings/finding.h"
#include "onset/course.h"

// Where nothing says which tensors are outputs, a ruined one that no later one explains may be one.

namespace whydiff {

/// A consumer comes within this many tensors, after what prepares its other inputs.
constexpr std::size_t kReach = 3;

/// What a dump or a table tells of a tensor, apart from its error.
struct Trail {
  std::string name;
  /// Of its operator, if that is known apart from the name.
  std::string op_type;
  std::int64_t count = 0;
  /// False for an input, for an output that is judged as one, and where the source says that it is none.
  bool may_be_output = false;
};

/// The failing steps that may be outputs. `is_absorbed` may show from the values that a later step took one in.
std::vector<std::size_t> find_dead_ends(const Course& course, const std::vector<Trail>& trails,
                                        const std::function<bool(std::size_t)>& is_absorbed = {});

/// `error` is that of the first, in a few words.
Finding dead_end_finding(const Names& tensors, const std::string& error);

/// A gap, if the outputs may be among the tensors that have no partner.
std::optional<Finding> doubt_unpaired(const Pairing& pairing);

}  // namespace whydiff
