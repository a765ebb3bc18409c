#include "targets.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "align/fit.h"
#include "align/pairing.h"
#include "align/rules.h"
#include "align/runs.h"
#include "commands/doctor/clinfo.h"
#include "commands/kernel/device_spec.h"
#include "commands/kernel/signature.h"
#include "core/error.h"
#include "core/parallel.h"
#include "formats/ascend_names.h"
#include "formats/manifest.h"
#include "formats/npy.h"
#include "formats/open.h"
#include "formats/result_table.h"
#include "formats/untyped.h"
#include "ir/ggml/gguf.h"
#include "ir/read_model.h"
#include "platform/file.h"
#include "runtime/spec.h"

namespace whydiff::fuzz {
namespace {

namespace fs = std::filesystem;

struct ScratchFolder {
  ScratchFolder() {
    if (mkdtemp(path.data()) == nullptr) std::abort();
  }
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  std::string path = fs::temp_directory_path() / "whydiff-fuzz-XXXXXX";
};

void put(const std::string& path, std::string_view content) {
  fs::remove(path);
  File::create(path).write(0, content.data(), content.size());
}

void read_values(const TensorEntry& entry) {
  const formats::Reader reader = entry.open();
  if (formats::untyped(reader) != nullptr) return;
  const Tensor whole = reader->load();
  // Comparing reads in pieces.
  double piece = 0;
  if (whole.size() > 0) reader->read(whole.size() / 2, 1, reinterpret_cast<std::byte*>(&piece));
}

void read_dump(const std::string& path) {
  formats::Tree tree = open_tree(path, true);
  formats::gather_runs(tree);
  for (const formats::Part& part : tree.parts) std::ranges::for_each(part.source.entries, read_values);
}

/// A folder's files, each as a line with its path and then its content, with a ~ and a new line between them.
void read_files(const std::string& path) {
  constexpr std::string_view kBetween = "~\n";
  constexpr std::size_t kLongestPath = 200;
  const std::string all = File::open(path).read_all();
  const fs::path folder = fs::path(path).replace_filename("folder");
  fs::remove_all(folder);
  for (std::size_t start = 0; start < all.size();) {
    const std::size_t end = std::min(all.find(kBetween, start), all.size());
    const std::size_t line = std::min(all.find('\n', start), end);
    const std::string name = all.substr(start, std::min(line - start, kLongestPath));
    start = end + kBetween.size();
    if (name.find("..") != std::string::npos || name.find('\0') != std::string::npos) continue;
    const fs::path file = folder / fs::path(name).relative_path();
    std::error_code in_the_way;
    fs::create_directories(file.parent_path(), in_the_way);
    if (!in_the_way && !fs::exists(file)) put(file, all.substr(std::min(line + 1, end), end - std::min(line + 1, end)));
  }
  read_dump(folder);
}

TensorEntry entry_of_shape(const std::string& name, const Shape& shape) {
  return {name, name, [shape] { return reader_of(Tensor(DType::u8, shape)); }};
}

void read_map(const std::string& path) {
  const TensorSource source{"dump", {entry_of_shape("x", {1, 2, 3, 4})}};
  const Described side = described(source, read_map_file(path).target, std::nullopt);
  pair_tensors(source, side.source, side.partners);
  const TensorEntry& entry = side.source.entries[0];
  std::vector<Fit> fits{{"x", &entry, source.entries.data(), outline_of(entry.open()), {DType::f32, {1, 4, 2, 3}}}};
  const TensorEntry guide = entry_of_shape("x", fits[0].due.shape);
  fits[0].guide = &guide;
  fits[0].stated = side.layout_of(entry);
  fit_to_guides(fits, false);
  read_values(fits[0].fitted());
}

/// Each line is a file's path.
void read_names(const std::string& path) {
  constexpr std::size_t kMostNames = 24;
  formats::Tree tree{"dump", {{}}};
  Names lines = split(File::open(path).read_all(), '\n');
  lines.resize(std::min(lines.size(), kMostNames));
  for (const std::string& line : lines) {
    Names folders = split(line, '/');
    std::erase(folders, "");
    if (folders.empty()) continue;
    const TensorEntry entry = formats::headerless_entry(folders.back(), line);
    folders.pop_back();
    if (tree.parts.back().path != folders) tree.parts.push_back({folders});
    tree.parts.back().source.entries.push_back(entry);
  }
  std::erase_if(tree.parts, [](const formats::Part& part) { return part.source.entries.empty(); });
  if (tree.parts.empty()) return;
  Facts notes;
  for (formats::Part& part : tree.parts) formats::adopt_ascend_names(part, false, notes);
  auto [reference, target] = split_sides(tree, notes);
  formats::gather_runs(reference);
  formats::gather_runs(target);
  for (const auto& [r, t] : pair_runs(reference, target, notes).pairs) {
    pair_tensors(reference.parts[r].source, target.parts[t].source);
  }
}

void read_clinfo(const std::string& path) {
  const std::string text = File::open(path).read_all();
  if (text.starts_with('{')) return void(read_clinfo_json(text, path));
  read_clinfo_text(text);
}

/// A case, its source k.cl, and the kernel's parameters as lines of "space type name", with a ~ between them.
void read_kernel_case(const std::string& path) {
  Names parts = split(File::open(path).read_all(), '~');
  parts.resize(3);
  const fs::path folder = fs::path(path).parent_path();
  for (const DType type : {DType::f32, DType::f64, DType::i64}) {
    const fs::path file = folder / (std::string(name_of(type)) + ".npy");
    if (!fs::exists(file)) formats::write_npy(File::create(file), Tensor(type, {4, 3}));
  }
  put(path, parts[0]);
  put(folder / "k.cl", parts[1]);
  const kernel::KernelCase read = kernel::read_case(path);
  const kernel::Program& program = read.target;
  kernel::edited_source(program.source, program.path, {DType::f64, "off", true, true});
  const kernel::SourceWords words(program.source, program.path);
  words.has_double_literals();
  std::vector<kernel::Declaration> declarations;
  for (const std::string& line : split(parts[2], '\n')) {
    if (const Names fields = split(line, ' '); fields.size() == 3)
      declarations.push_back({fields[2], fields[1], fields[0]});
  }
  for (const DType real : {read.real, DType::f64})
    kernel::match_parameters(declarations, program, words, real, read.real);
}

void read_device_spec(const std::string& path) {
  kernel::DeviceSpec spec = kernel::parse_device_spec(File::open(path).read_all());
  kernel::build_options(spec, "-cl-mad-enable");
  // Reports print a SPEC for the user to type, without its macros' values.
  std::erase_if(spec.settings, [](const auto& setting) { return setting.first.starts_with("config."); });
  if (kernel::parse_device_spec(spec.text()).settings != spec.settings) std::abort();
}

void read_any_model(const std::string& path) { read_model(path); }

}  // namespace

const std::vector<Target>& targets() {
  static const std::vector<Target> all{
      {"npy", "x.npy", read_dump},
      {"npz", "x.npz", read_dump},
      {"safetensors", "x.safetensors", read_dump},
      {"tensor_proto", "x.pb", read_dump},
      {"json", "x.json", read_dump},
      {"ascend", "Relu.x.1.1700000000000000", read_dump},
      {"ascend_folder", "files", read_files},
      {"openvino_folder", "files", read_files},
      {"rknn_folder", "files", read_files},
      {"ieb", "x.ieb", read_dump},
      {"gpu_text", "program1_network1_0_relu_x_dst0.txt", read_dump},
      {"table", "x.csv", read_dump},
      {"manifest", "manifest.json", [](const std::string& path) { formats::read_manifest(path); }},
      {"result_table", "result.csv", [](const std::string& path) { formats::read_result_table(path); }},
      {"map", "map.toml", read_map},
      {"names", "names.txt", read_names},
      {"spec", "spec.txt", [](const std::string& path) { parse_spec(File::open(path).read_all()); }},
      {"device_spec", "spec.txt", read_device_spec},
      {"kernel_case", "case.toml", read_kernel_case},
      {"clinfo", "clinfo.txt", read_clinfo},
      {"gguf", "model.gguf", [](const std::string& path) { ggml::read_gguf(path); }},
      {"onnx_model", "model.onnx", read_any_model},
      {"openvino_model", "model.xml", read_any_model},
  };
  return all;
}

bool feed(const Target& target, std::string_view input) {
  static const ScratchFolder folder;
  const std::string path = fs::path(folder.path) / target.file;
  put(path, input);
  set_thread_count(1);
  try {
    target.read(path);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace whydiff::fuzz

/// FUZZ_TARGET names the target.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace whydiff::fuzz;
  static const char* name = std::getenv("FUZZ_TARGET");
  static const auto target = std::ranges::find(targets(), std::string_view(name != nullptr ? name : ""), &Target::name);
  if (target == targets().end()) throw whydiff::Error("set FUZZ_TARGET to the name of a folder in tests/fuzz/seeds");
  feed(*target, {data, size});
  return 0;
}
