#pragma once

#include <map>

#include "openvino/api.h"

namespace whydiff::worker {

/// Makes infer requests of a compiled model. `api` and `types`, from probe_element_types, must outlive them.
RequestMaker request_maker(const OpenVinoApi& api, const std::map<int, int>& types, const OpenVinoApi::Handle& compiled,
                           const std::vector<std::string>& outputs, bool asynchronous);

}  // namespace whydiff::worker
