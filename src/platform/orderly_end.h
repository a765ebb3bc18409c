#pragma once

namespace whydiff {

/// In place of `clean_up_on_interrupt`, for a process that ends with its standard input and may have no second thread
/// when it forks. An interrupt ends that input.
void end_input_on_interrupt();

}  // namespace whydiff
