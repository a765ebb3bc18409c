#include "command.h"

namespace whydiff {

std::unique_ptr<Command> kernel_command() { return nullptr; }

}  // namespace whydiff
