#include "command.h"

namespace whydiff {

std::unique_ptr<Command> advise_command() { return nullptr; }

}  // namespace whydiff
