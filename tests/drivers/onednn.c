// Linked to the real oneDNN, which answers every call but this one. EXECUTE is its body.
#include <signal.h>

int dnnl_primitive_execute(void) { EXECUTE; }
