#include "ir/graph.h"

namespace whydiff {

Names Node::reads() const {
  Names names = inputs;
  std::erase(names, "");
  names.insert(names.end(), captures.begin(), captures.end());
  return names;
}

}  // namespace whydiff
