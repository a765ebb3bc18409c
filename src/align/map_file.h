#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/arrangement.h"

namespace whydiff {

/// What the user says about some of one side's tensors. Whatever is left out is inferred.
struct Rule {
  /// A name, or a pattern with * and ?.
  std::string name = "*";
  std::optional<std::string> partner;
  std::optional<DType> dtype;
  std::optional<Shape> shape;
  std::optional<Shape> transpose;
  std::optional<formats::Layout> layout;
  std::vector<double> scale;
  std::vector<double> zero_point;
  std::optional<std::int64_t> axis;
  std::optional<bool> ignore;
};

/// The content of a `--map` file. A later rule overrides an earlier one, key by key.
struct MapFile {
  std::vector<Rule> reference;
  std::vector<Rule> target;
};

MapFile read_map_file(const std::string& path);

/// "NHWC" and the like, in either case.
std::optional<formats::Layout> layout_named(std::string_view name);

}  // namespace whydiff
