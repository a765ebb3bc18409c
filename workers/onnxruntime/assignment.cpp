#include "onnxruntime/assignment.h"

#include <span>

#include "onnxruntime/providers.h"
#include "protocol/placed_nodes.h"

namespace whydiff::worker {
namespace {

constexpr int kFirstWithRecord = 24;

}  // namespace

void record_assignment(const Ort& ort, OrtSessionOptions* options) {
  if (!ort.has_api(kFirstWithRecord)) return;
  ort.check(ort->AddSessionConfigEntry(options, "session.record_ep_graph_assignment_info", "1"));
}

std::string assignment_of(const Ort& ort, [[maybe_unused]] const OrtSession* session) {
  std::string list;
  if (!ort.has_api(kFirstWithRecord)) return list;
#if ORT_API_VERSION >= 24
  const OrtEpAssignedSubgraph* const* parts = nullptr;
  std::size_t part_count = 0;
  // The SPEC may have turned the record off.
  if (OrtStatus* refusal = ort->Session_GetEpGraphAssignmentInfo(session, &parts, &part_count)) {
    ort->ReleaseStatus(refusal);
    return list;
  }
  for (const OrtEpAssignedSubgraph* part : std::span(parts, part_count)) {
    const char* provider = nullptr;
    const OrtEpAssignedNode* const* nodes = nullptr;
    std::size_t count = 0;
    ort.check(ort->EpAssignedSubgraph_GetEpName(part, &provider));
    ort.check(ort->EpAssignedSubgraph_GetNodes(part, &nodes, &count));
    for (const OrtEpAssignedNode* node : std::span(nodes, count)) {
      const char* op_type = nullptr;
      const char* name = nullptr;
      ort.check(ort->EpAssignedNode_GetOperatorType(node, &op_type));
      ort.check(ort->EpAssignedNode_GetName(node, &name));
      protocol::add_node({short_name(provider), op_type, name}, list);
    }
  }
#endif
  return list;
}

}  // namespace whydiff::worker
