#include "platform/orderly_end.h"

#include "platform/interrupt.h"

namespace whydiff {

// Nothing forks here.
void end_input_on_interrupt() { clean_up_on_interrupt(); }

}  // namespace whydiff
