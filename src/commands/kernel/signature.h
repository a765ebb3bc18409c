#pragma once

#include <string>
#include <vector>

#include "commands/kernel/case_file.h"
#include "commands/kernel/source_text.h"

namespace whydiff::kernel {

/// How a case's argument is passed to one build of its kernel.
struct Parameter {
  /// The kernel's own name for it, else its position.
  std::string name;
  DType dtype = DType::f32;
  /// Of one element in local memory, which may be a vector or a struct.
  std::size_t local_bytes = 0;
};

/// A parameter as the driver describes it. One that keeps no description leaves the strings empty.
struct Declaration {
  std::string name;
  std::string type;
  /// "buffer", "local" or "value".
  std::string space;
};

struct Signature {
  std::vector<Parameter> parameters;
  /// The work-group size that the kernel requires, if any.
  Shape group;
};

/// Throws Error if the case's arguments do not fit the kernel's. `real` is what REAL stands for in this build, and
/// `case_real` in the case.
std::vector<Parameter> match_parameters(const std::vector<Declaration>& declarations, const Program& program,
                                        const SourceWords& words, DType real, DType case_real);

}  // namespace whydiff::kernel
