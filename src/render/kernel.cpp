#include "render/sections.h"

namespace whydiff {

void add_json(const KernelResults&, nlohmann::ordered_json&) {}

void add_text(const KernelResults&, const TextStyle&, Page&) {}

}  // namespace whydiff
