#include "commands/kernel/case_file.h"

#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>

#include "commands/kernel/thresholds.h"
#include "core/error.h"
#include "core/text.h"
#include "formats/npy.h"
#include "platform/encoding.h"

namespace whydiff::kernel {
namespace {

using Kind = Argument::Kind;

constexpr std::int64_t kVersion = 1;
/// Far above any real case file or source.
constexpr std::int64_t kMostTextBytes = 1 << 24;
constexpr std::int64_t kMostExtent = std::int64_t{1} << 31;
constexpr std::int64_t kMostSteps = 1'000'000'000;

const Names& kind_names() {
  static const Names kNames{"state", "next", "input", "output", "real", "int", "local"};
  return kNames;
}

std::string read_text(const std::string& path) {
  const File file = File::open(path);
  if (file.size() > kMostTextBytes) throw Error("{} is larger than 16 MiB, so it is no case file or source.", path);
  return whydiff::read_text(file);
}

class CaseReader {
 public:
  explicit CaseReader(std::string path) : path_(std::move(path)) {}

  KernelCase read(const toml::table& table) const {
    if (const toml::node* version = table.get("version"); version && version->value_exact<std::int64_t>() != kVersion) {
      fail(*version, fmt::format("this whydiff reads only version {} of the case file. Upgrade whydiff.", kVersion));
    }
    const Names program_keys{"source", "kernel", "global", "local", "options", "args"};
    Names case_keys = program_keys;
    case_keys.insert(case_keys.end(), {"steps", "version", "target"});
    check_keys(table, case_keys, "a case");
    for (const char* key : {"source", "kernel", "global", "args"}) {
      if (!table.contains(key))
        throw Error("{} has no `{}`. A case needs source, kernel, global and args.", path_, key);
    }
    KernelCase result{path_};
    if (const toml::node* steps = table.get("steps")) result.steps = whole(*steps, "steps", 1, kMostSteps);
    apply(table, result.reference);
    result.target = result.reference;
    if (const toml::node* target = table.get("target")) {
      if (!target->is_table()) fail(*target, "target must be a table: [target]. Choose the device with --target.");
      check_keys(*target->as_table(), program_keys, "[target]");
      apply(*target->as_table(), result.target);
      const auto alike = [](const Argument& a, const Argument& b) {
        return a.kind == b.kind && a.partner == b.partner &&
               (!a.is_buffer() || (a.shape == b.shape && a.dtype == b.dtype && identical(a.value, b.value)));
      };
      if (!std::ranges::equal(result.reference.arguments, result.target.arguments, alike)) {
        fail(*target, "the target's args may differ only in the values of real, int and local.");
      }
    }
    return result;
  }

 private:
  [[noreturn]] void fail(const toml::node& where, const std::string& problem) const {
    throw Error("{}, line {}: {}", path_, where.source().begin.line, problem);
  }

  void check_keys(const toml::table& table, const Names& known, std::string_view owner) const {
    for (const auto& [key, value] : table) {
      if (std::ranges::find(known, key.str()) != known.end()) continue;
      fail(value, fmt::format("{} has no key \"{}\". It takes {}.", owner, key.str(), joined(known, ", ")));
    }
  }

  std::string text(const toml::node& node, std::string_view key) const {
    if (!node.is_string()) fail(node, fmt::format("{} must be one string, in quotes.", key));
    return node.as_string()->get();
  }

  std::string path(const toml::node& node, std::string_view key) const {
    return (std::filesystem::path(path_).parent_path() / text(node, key)).string();
  }

  std::int64_t whole(const toml::node& node, std::string_view key, std::int64_t least, std::int64_t most) const {
    const auto value = node.is_number() ? node.value<std::int64_t>() : std::nullopt;
    if (!value || *value < least || *value > most) {
      fail(node, fmt::format("{} must be a whole number from {} to {}.", key, least, with_commas(most)));
    }
    return *value;
  }

  /// A list of extents, or a lone one.
  Shape extents(const toml::node& node, std::string_view key, std::size_t most_axes) const {
    if (!node.is_array()) return {whole(node, key, 1, kMostExtent)};
    Shape shape;
    double product = 1;
    for (const toml::node& extent : *node.as_array()) product *= shape.emplace_back(whole(extent, key, 1, kMostExtent));
    if (shape.empty() || shape.size() > most_axes) fail(node, fmt::format("{} takes 1 to {} numbers.", key, most_axes));
    if (product > kMostExtent) fail(node, fmt::format("{} is larger than {} in all.", key, with_commas(kMostExtent)));
    return shape;
  }

  Tensor load(const toml::node& node, const std::string& file) const {
    const auto reader = formats::npy_entry("", file).open();
    const std::int64_t count = element_count(reader->shape());
    if (count == 0 || count > kMostValues) {
      fail(node, fmt::format("{} holds {}, but a buffer takes 1 to {}.", file, counted(count, "value"),
                             with_commas(kMostValues)));
    }
    return reader->load();
  }

  Argument argument(const toml::node& node) const {
    const toml::table* table = node.as_table();
    const auto is_given = [&](const std::string& name) { return table->contains(name); };
    if (table == nullptr || std::ranges::count_if(kind_names(), is_given) != 1) {
      fail(node, fmt::format("each argument is a table with one of {}, such as {{ real = 0.01 }}.",
                             joined(kind_names(), ", ")));
    }
    const auto name = std::ranges::find_if(kind_names(), is_given);
    Argument result{static_cast<Kind>(name - kind_names().begin())};
    check_keys(*table, result.kind == Kind::output ? Names{*name, "dtype"} : Names{*name}, "this argument");
    const toml::node& value = *table->get(*name);
    if (result.kind == Kind::state || result.kind == Kind::input) {
      result.file = path(value, *name);
      result.value = load(value, result.file);
      result.shape = result.value.shape();
    } else if (result.kind == Kind::next) {
      result.partner = whole(value, *name, 0, kMostExtent);
    } else if (result.kind == Kind::real) {
      if (!value.is_number()) fail(value, "real must be a number, without quotes.");
      const double real = value.is_integer() ? value.as_integer()->get() : value.as_floating_point()->get();
      result.value = Tensor::from_doubles(DType::f64, {}, {&real, 1});
    } else if (result.kind == Kind::integer) {
      if (!value.is_integer()) fail(value, "int must be a whole number, without quotes. For a fraction, use real.");
      result.value = Tensor::from_integers(DType::i64, {}, {&value.as_integer()->get(), 1});
    } else {
      result.shape = extents(value, *name, 32);
    }
    if (const toml::node* dtype = table->get("dtype")) {
      const Names known{"f16", "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"};
      if (std::ranges::count(known, text(*dtype, "dtype")) == 0) fail(*dtype, "dtype is one of " + joined(known, ", "));
      result.dtype = dtype_named(text(*dtype, "dtype"));
    }
    return result;
  }

  std::vector<Argument> arguments(const toml::node& node) const {
    if (!node.is_array()) fail(node, "args must be a list, with a table for each of the kernel's arguments.");
    std::vector<Argument> all;
    for (const toml::node& entry : *node.as_array()) all.push_back(argument(entry));
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (all[i].kind != Kind::next) continue;
      const std::size_t state = *all[i].partner;
      if (state >= all.size() || all[state].kind != Kind::state || all[state].partner) {
        fail((*node.as_array())[i],
             fmt::format("next = {} must give the position, from 0, of a state that has no other next.", state));
      }
      all[state].partner = i;
      all[i].shape = all[state].shape;
    }
    return all;
  }

  void apply(const toml::table& table, Program& program) const {
    if (const toml::node* source = table.get("source")) {
      program.path = path(*source, "source");
      program.source = read_text(program.path);
    }
    if (const toml::node* kernel = table.get("kernel")) {
      if (kernel->is_array()) {
        fail(*kernel,
             "a case holds one kernel. For a step made of several, save both trajectories and give them to `whydiff "
             "compare` with --time-axis.");
      }
      program.kernel = text(*kernel, "kernel");
    }
    if (const toml::node* options = table.get("options")) program.options = text(*options, "options");
    if (const toml::node* global = table.get("global")) program.global = extents(*global, "global", 3);
    if (const toml::node* local = table.get("local")) program.local = extents(*local, "local", 3);
    if (const toml::node* args = table.get("args")) program.arguments = arguments(*args);
    const auto divides = [](std::int64_t local, std::int64_t global) { return global % local == 0; };
    if (!program.local.empty() && !std::ranges::equal(program.local, program.global, divides)) {
      fail(*table.get(table.contains("local") ? "local" : "global"),
           fmt::format("the work-group size, local, is {}, but must divide global, {}, along each axis.",
                       shape_text(program.local), shape_text(program.global)));
    }
  }

  std::string path_;
};

void check_buffers(const KernelCase& kernel_case) {
  const std::vector<Argument>& arguments = kernel_case.reference.arguments;
  std::int64_t values = 0;
  std::int64_t results = 0;
  for (const Argument& argument : arguments) {
    if (argument.is_buffer()) values += element_count(argument.shape);
    if (argument.is_result()) results += element_count(argument.shape);
  }
  if (results == 0) {
    throw Error("{} has no state and no output, so there is nothing to compare. Mark the buffer that {} writes.",
                kernel_case.path, kernel_case.reference.kernel);
  }
  if (values > kMostValues || results > kMostResultValues) {
    throw Error("{} has {} in its buffers and {} in its results, but the limits are {} and {}. Use a smaller problem.",
                kernel_case.path, counted(values, "value"), with_commas(results), with_commas(kMostValues),
                with_commas(kMostResultValues));
  }
  if (kernel_case.steps > 1 && std::ranges::count(arguments, Kind::state, &Argument::kind) == 0) {
    throw Error("{} has {} steps but no state to carry between them. Add one, or leave out steps.", kernel_case.path,
                with_commas(kernel_case.steps));
  }
}

/// The type of the first float state, else of the first float input.
DType real_of(const std::vector<Argument>& arguments) {
  for (const Kind kind : {Kind::state, Kind::input}) {
    for (const Argument& argument : arguments) {
      const DType type = argument.value.dtype();
      if (argument.kind == kind && is_float(type)) return type == DType::f64 ? DType::f64 : DType::f32;
    }
  }
  return DType::f32;
}

}  // namespace

std::string_view name_of(Argument::Kind kind) { return kind_names().at(static_cast<std::size_t>(kind)); }

bool KernelCase::has_equal_arguments() const {
  return std::ranges::equal(reference.arguments, target.arguments, identical, &Argument::value, &Argument::value);
}

KernelCase read_case(const std::string& path) {
  toml::table table;
  try {
    table = toml::parse(read_text(path));
  } catch (const toml::parse_error& error) {
    throw Error("{}, line {}: this is not valid TOML. {}", path, error.source().begin.line,
                as_sentence(error.description()));
  }
  KernelCase result = CaseReader(path).read(table);
  check_buffers(result);
  result.real = real_of(result.reference.arguments);
  return result;
}

}  // namespace whydiff::kernel
