#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "core/cause.h"
#include "core/text.h"

namespace whydiff {

/// A legal answer, other than exact's, that a node gave where the specification leaves it open.
struct Reading {
  /// One of the answers that the operator lists, in its words.
  struct Listed {
    std::string topic;
    std::string usual;
    std::string taken;
  };
  /// Values in places that have no one right value, with the first of them.
  struct Free {
    std::string tensor;
    std::int64_t count = 0;
    double usual = 0;
    double taken = 0;
  };

  std::string node;
  std::string op_type;
  std::variant<Listed, Free> answer;
};

namespace open_facts {

/// A note: one side's first reading of a kind, and how many more nodes share it.
struct OtherReading {
  WrongSide side = WrongSide::target;
  Reading reading;
  std::int64_t more = 0;
};

/// The sides differ in these outputs only by their readings.
struct LeftOpen {
  Names outputs;
  std::vector<OtherReading> readings;
};

/// Outputs that hold class labels as strings, for which a side gave no indexes.
struct LabelsUncompared {
  Names outputs;
};

/// Both sides have NaN in an output, and the finding's node makes it by the specification.
struct ModelMakesNan {
  std::string output;
  std::int64_t count = 0;
};

}  // namespace open_facts

using OpenFact = std::variant<open_facts::OtherReading, open_facts::LeftOpen, open_facts::LabelsUncompared,
                              open_facts::ModelMakesNan>;

}  // namespace whydiff
