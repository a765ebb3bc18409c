#include "render/csv.h"

#include "core/error.h"

namespace whydiff {

std::string render_csv(const Report&) { throw Error("--csv is not implemented."); }

}  // namespace whydiff
