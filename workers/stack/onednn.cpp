// oneDNN's C API is called by name, since releases 2 and 3 have different headers and one worker serves both.

#include <algorithm>
#include <array>
#include <numeric>

#include "stack/layers.h"

namespace whydiff::worker {
namespace {

constexpr int kCpuEngine = 1;
constexpr int kGpuEngine = 2;
constexpr int kFloat32 = 3;
constexpr unsigned kInOrder = 1;
constexpr int kSourceArgument = 1;
constexpr int kDestinationArgument = 17;
constexpr std::intptr_t kAllocate = -1;
constexpr std::int64_t kRows = 8;
constexpr std::int64_t kColumns = 16;

using Dimensions = std::array<std::int64_t, 12>;
/// Before release 3 the caller holds a description, which takes under a kilobyte.
using DescriptionSpace = std::array<std::int64_t, 512>;

struct Argument {
  int role;
  void* memory;
};

int kind_in(const Message& request) { return setting(request, "kind") == "GPU" ? kGpuEngine : kCpuEngine; }

template <typename... Arguments>
void* create(const Library& library, const std::string& function, Arguments... arguments) {
  void* object = nullptr;
  call(library, function, &object, arguments...);
  return object;
}

void* describe(const Library& library, const Dimensions& strides, DescriptionSpace& space) {
  const Dimensions extents{kRows, kColumns};
  if (library.find<void()>("dnnl_memory_desc_create_with_strides") != nullptr) {
    return create(library, "dnnl_memory_desc_create_with_strides", 2, extents.data(), kFloat32, strides.data());
  }
  call(library, "dnnl_memory_desc_init_by_strides", space.data(), 2, extents.data(), kFloat32, strides.data());
  return space.data();
}

template <typename Use>
void with_elements(const Library& library, void* memory, Use use) {
  void* elements = nullptr;
  call(library, "dnnl_memory_map_data", memory, &elements);
  use(static_cast<float*>(elements));
  call(library, "dnnl_memory_unmap_data", memory, elements);
}

}  // namespace

Message count_onednn_engines(const Library& library, const Message& request) {
  const int* version = library.get<const int*()>("dnnl_version")();
  const std::size_t count = library.get<std::size_t(int)>("dnnl_engine_get_count")(kind_in(request));
  return {
      "",
      {{"version", std::to_string(version[0]) + "." + std::to_string(version[1]) + "." + std::to_string(version[2])},
       {"count", std::to_string(count)}}};
}

void* create_onednn_engine(const Library& library, const Message& request) {
  return create(library, "dnnl_engine_create", kind_in(request), std::size_t{std::stoul(setting(request, "index"))});
}

Message run_onednn_primitive(const Library& library, void* engine) {
  std::array<DescriptionSpace, 2> spaces{};
  void* by_rows = describe(library, {kColumns, 1}, spaces[0]);
  void* by_columns = describe(library, {1, kRows}, spaces[1]);
  void* source = create(library, "dnnl_memory_create", by_rows, engine, kAllocate);
  void* destination = create(library, "dnnl_memory_create", by_columns, engine, kAllocate);
  with_elements(library, source, [](float* values) { std::iota(values, values + kRows * kColumns, 1.0F); });
  with_elements(library, destination, [](float* values) { std::fill_n(values, kRows * kColumns, 0.0F); });

  void* description = create(library, "dnnl_reorder_primitive_desc_create", by_rows, engine, by_columns, engine,
                             static_cast<void*>(nullptr));
  void* primitive = create(library, "dnnl_primitive_create", description);
  void* stream = create(library, "dnnl_stream_create", engine, kInOrder);
  const std::array<Argument, 2> arguments{{{kSourceArgument, source}, {kDestinationArgument, destination}}};
  call(library, "dnnl_primitive_execute", primitive, stream, 2, arguments.data());
  call(library, "dnnl_stream_wait", stream);

  int wrong = 0;
  with_elements(library, destination, [&](const float* values) {
    for (std::int64_t i = 0; i < kRows * kColumns; ++i) wrong += values[i % kColumns * kRows + i / kColumns] != i + 1;
  });
  return {"", {{"wrong", std::to_string(wrong)}}};
}

}  // namespace whydiff::worker
