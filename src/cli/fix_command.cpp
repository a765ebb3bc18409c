#include "command.h"

namespace whydiff {

std::unique_ptr<Command> fix_command() { return nullptr; }

}  // namespace whydiff
