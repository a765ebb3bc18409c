#include "command.h"

namespace whydiff {

std::unique_ptr<Command> soak_command() { return nullptr; }

}  // namespace whydiff
