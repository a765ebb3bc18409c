#include "platform/heap.h"

namespace whydiff {

// Windows' heap has no such setting, and its large pages need a privilege.
void keep_freed_memory() {}

}  // namespace whydiff
