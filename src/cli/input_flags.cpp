#include "input_flags.h"

namespace whydiff {

void add_input_flags(const Syntax& syntax, InputRequest& request) {
  syntax.add("--input", "X", "NAME=FILE, a file or folder of inputs by name, or a folder of samples", &request.inputs);
  syntax.add("--shape", "NAME=1x3x224x224", "The shape of a made-up input", &request.shapes);
  syntax.add("--seed", "N", "The seed of made-up inputs (0)", &request.seed);
}

}  // namespace whydiff
