#include "render/sections.h"

namespace whydiff {

void add_json(const Reproducer&, nlohmann::ordered_json&) {}

void add_text(const Reproducer&, const TextStyle&, Page&) {}

}  // namespace whydiff
