#include "command.h"

namespace whydiff {

std::unique_ptr<Command> doctor_command() { return nullptr; }

}  // namespace whydiff
