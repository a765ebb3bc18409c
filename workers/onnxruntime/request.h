#pragma once

#include "onnxruntime/api.h"

namespace whydiff::worker {

/// ONNX Runtime has no requests of its own: each of these calls Run on the one session.
std::unique_ptr<Request> make_request(const Ort& ort, std::shared_ptr<OrtSession> session,
                                      std::vector<std::string> outputs);

}  // namespace whydiff::worker
