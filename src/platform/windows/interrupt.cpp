#include "platform/interrupt.h"

#include <windows.h>

namespace whydiff {
namespace {

/// Windows calls it on a thread of its own, for Ctrl-C, Ctrl-Break and a closed console.
BOOL WINAPI on_interrupt(DWORD /*event*/) {
  const auto lock = clean_up();
  // ExitProcess would run the destructors of what other threads still use.
  return TerminateProcess(GetCurrentProcess(), STATUS_CONTROL_C_EXIT);
}

}  // namespace

void clean_up_on_interrupt() { SetConsoleCtrlHandler(on_interrupt, TRUE); }

}  // namespace whydiff
