#include "render/sections.h"

namespace whydiff {

void add_json(const SoakResults&, nlohmann::ordered_json&) {}

void add_text(const SoakResults&, const TextStyle&, Page&) {}

}  // namespace whydiff
