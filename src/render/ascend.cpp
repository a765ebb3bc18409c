#include "render/sections.h"

namespace whydiff {

void add_json(const AscendAdvice&, nlohmann::ordered_json&) {}

void add_text(const AscendAdvice&, const TextStyle&, Page&) {}

}  // namespace whydiff
