// For LD_PRELOAD: plants a fault in the CPU and BLAS backends of a real llama.cpp.
//
//   FAULT       gain (times 1.05), offset (plus a twentieth of the result's RMS), one (one element of the last row
//               is ruined), nan (that element is NaN), fused (a gain, but not when the node is computed alone)
//   FAULT_NODE  the name of the node whose f32 result is spoiled
//   FAULT_OP    optional: its ggml_op_desc, since names repeat
//   FAULT_FROM  optional: batches that end before this position are spared; a recurrent model has no positions

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace {

/// The start of ggml_tensor, which is the same from build 5649 to 9222.
struct Tensor {
  int type;
  void* buffer;
  std::int64_t extents[4];
  std::size_t strides[4];
  int op;
  std::int32_t op_params[16];
  std::int32_t flags;
  Tensor* sources[10];
  Tensor* view_source;
  std::size_t view_offset;
  char* data;
  char name[64];
};

/// Room for a ggml_cgraph. It grows between builds, but is returned through memory, so too much room is harmless.
struct GraphRoom {
  alignas(std::max_align_t) std::byte bytes[512];
};

constexpr int kF32 = 0;
constexpr int kSuccess = 0;
constexpr std::int64_t kNoPosition = std::numeric_limits<std::int64_t>::max();

[[noreturn]] void fail(std::string_view what, std::string_view name) {
  std::fprintf(stderr, "faulty_ggml: %s '%s'\n", std::string(what).c_str(), std::string(name).c_str());
  std::abort();
}

/// RTLD_NEXT does not reach a library that was opened RTLD_LOCAL, so this looks among all that are loaded.
template <typename Function>
Function* real(const char* library, const char* name) {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(info->dlpi_name);
        return 0;
      },
      &paths);
  for (const std::string& path : paths) {
    if (!path.substr(path.rfind('/') + 1).starts_with(library)) continue;
    void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD);
    if (void* symbol = handle ? dlsym(handle, name) : nullptr) return reinterpret_cast<Function*>(symbol);
  }
  fail("no loaded library has", name);
}

int node_count(void* graph) {
  static auto* const call = real<int(void*)>("libggml-base", "ggml_graph_n_nodes");
  return call(graph);
}

Tensor& node_at(void* graph, int index) {
  static auto* const call = real<Tensor*(void*, int)>("libggml-base", "ggml_graph_node");
  return *call(graph, index);
}

std::string_view op_of(const Tensor& node) {
  static auto* const call = real<const char*(const Tensor*)>("libggml-base", "ggml_op_desc");
  return call(&node);
}

int compute_range(void* graph, int begin, int end, const auto& compute) {
  static auto* const view = real<GraphRoom(void*, int, int)>("libggml-base", "ggml_graph_view");
  if (begin == end) return kSuccess;
  GraphRoom piece = view(graph, begin, end);
  return compute(&piece);
}

std::string_view setting(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

bool computes(const Tensor& node) {
  const std::string_view op = op_of(node);
  return op != "NONE" && op != "VIEW" && op != "RESHAPE" && op != "PERMUTE" && op != "TRANSPOSE";
}

std::int64_t last_position_of(void* graph) {
  for (int i = 0; i < node_count(graph); ++i) {
    const Tensor& node = node_at(graph, i);
    const std::string_view op = op_of(node);
    if (op == "ROPE" || (op == "GET_ROWS" && std::string_view(node.sources[0]->name) == "position_embd.weight")) {
      const auto* positions = reinterpret_cast<const std::int32_t*>(node.sources[1]->data);
      return *std::max_element(positions, positions + node.sources[1]->extents[0]);
    }
  }
  return kNoPosition;
}

std::atomic<std::int64_t> last_position = kNoPosition;

bool is_due(void* graph) {
  if (setting("FAULT").empty()) return false;
  if (const char* from = std::getenv("FAULT_FROM"); from && last_position < std::strtoll(from, nullptr, 10))
    return false;
  if (setting("FAULT") != "fused") return true;
  int computing = 0;
  for (int i = 0; i < node_count(graph); ++i) computing += computes(node_at(graph, i));
  return computing > 1;
}

bool is_faulty(const Tensor& node) {
  const std::string_view op = setting("FAULT_OP");
  // A view often bears its source's name, and spoiling both would double the fault.
  return node.name == setting("FAULT_NODE") && node.type == kF32 && computes(node) && (op.empty() || op == op_of(node));
}

std::vector<float*> elements_of(const Tensor& node) {
  std::vector<float*> elements(node.extents[0] * node.extents[1] * node.extents[2] * node.extents[3]);
  for (std::size_t i = 0; i < elements.size(); ++i) {
    char* address = node.data;
    std::size_t rest = i;
    for (int axis = 0; axis < 4; ++axis) {
      address += rest % node.extents[axis] * node.strides[axis];
      rest /= node.extents[axis];
    }
    elements[i] = reinterpret_cast<float*>(address);
  }
  return elements;
}

void spoil(const Tensor& node) {
  const std::vector<float*> elements = elements_of(node);
  if (elements.empty()) return;
  double squares = 0;
  for (const float* element : elements) squares += static_cast<double>(*element) * *element;
  const auto rms = static_cast<float>(std::sqrt(squares / static_cast<double>(elements.size())));
  // The last row is the one that reaches the next token's logits from any layer.
  float& victim = *elements[elements.size() - 1 - node.extents[0] / 2];

  const std::string_view fault = setting("FAULT");
  if (fault == "gain" || fault == "fused") {
    for (float* element : elements) *element *= 1.05F;
  } else if (fault == "offset") {
    for (float* element : elements) *element += rms / 20;
  } else if (fault == "one") {
    victim += 10 * rms;
  } else if (fault == "nan") {
    victim = std::numeric_limits<float>::quiet_NaN();
  } else {
    fail("unknown FAULT", fault);
  }
}

int compute_with_fault(void* graph, const auto& compute) {
  if (!is_due(graph)) return compute(graph);
  int begin = 0;
  for (int i = 0; i < node_count(graph); ++i) {
    if (!is_faulty(node_at(graph, i))) continue;
    if (const int status = compute_range(graph, begin, i + 1, compute); status != kSuccess) return status;
    spoil(node_at(graph, i));
    begin = i + 1;
  }
  return compute_range(graph, begin, node_count(graph), compute);
}

}  // namespace

/// Only the scheduler sees the whole graph: the piece that a backend gets may have no node that reads the positions.
extern "C" [[gnu::visibility("default")]] int ggml_backend_sched_graph_compute_async(void* scheduler, void* graph) {
  static auto* const call = real<int(void*, void*)>("libggml-base", "ggml_backend_sched_graph_compute_async");
  last_position = last_position_of(graph);
  return call(scheduler, graph);
}

extern "C" [[gnu::visibility("default")]] int ggml_graph_compute(void* graph, void* plan) {
  static auto* const call = real<int(void*, void*)>("libggml-cpu", "ggml_graph_compute");
  return compute_with_fault(graph, [plan](void* piece) { return call(piece, plan); });
}

/// From 32 tokens on, the scheduler gives matrix products to BLAS, and ggml_graph_compute never sees them.
extern "C" [[gnu::visibility("default")]] int ggml_backend_graph_compute_async(void* backend, void* graph) {
  static auto* const call = real<int(void*, void*)>("libggml-base", "ggml_backend_graph_compute_async");
  static auto* const name_of = real<const char*(void*)>("libggml-base", "ggml_backend_name");
  if (std::string_view(name_of(backend)) != "BLAS") return call(backend, graph);
  return compute_with_fault(graph, [backend](void* piece) { return call(backend, piece); });
}
