#include "render/sections.h"

namespace whydiff {

void add_json(const FixResults&, nlohmann::ordered_json&) {}

void add_text(const FixResults&, const TextStyle&, Page&) {}

}  // namespace whydiff
