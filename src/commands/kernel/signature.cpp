#include "commands/kernel/signature.h"

#include <algorithm>
#include <map>

#include "core/error.h"

namespace whydiff::kernel {
namespace {

using Kind = Argument::Kind;

/// Room for an element of local memory whose type is unknown: a struct of four doubles.
constexpr std::size_t kUnknownLocalBytes = 32;

struct Declared : Declaration {
  std::optional<DType> element;
  int lanes = 1;
};

Declared resolved(const Declaration& declaration, const SourceWords& words, DType real) {
  static const std::map<std::string, DType> kTypes{{"char", DType::i8},    {"uchar", DType::u8},  {"short", DType::i16},
                                                   {"ushort", DType::u16}, {"int", DType::i32},   {"uint", DType::u32},
                                                   {"long", DType::i64},   {"ulong", DType::u64}, {"half", DType::f16},
                                                   {"float", DType::f32},  {"double", DType::f64}};
  Declared declared{declaration};
  std::string name = words.resolved(declared.type.substr(0, declared.type.find_first_of(" *")));
  if (name.starts_with("atomic_")) name.erase(0, name.find('_') + 1);
  if (name == "REAL") declared.element = real;
  for (const auto& [scalar, dtype] : kTypes) {
    for (const int lanes : {1, 2, 3, 4, 8, 16}) {
      if (name != (lanes == 1 ? scalar : scalar + std::to_string(lanes))) continue;
      declared.element = dtype;
      declared.lanes = lanes;
    }
  }
  return declared;
}

bool fits(const Tensor& tensor, DType type) {
  return identical(converted(converted(tensor, type), tensor.dtype()), tensor);
}

class Matcher {
 public:
  Matcher(const Program& program, DType real, DType case_real)
      : program_(program), real_(real), case_real_(case_real) {}

  Parameter match(std::size_t index, const Declared& declared) const {
    const Argument& argument = program_.arguments[index];
    const auto fail = [&](const std::string& problem) {
      throw Error("argument {} of {} is `{} {}`, but {}", index, program_.kernel, declared.type, declared.name,
                  problem);
    };
    const std::string_view space = argument.is_buffer() ? "buffer" : argument.kind == Kind::local ? "local" : "value";
    if (!declared.space.empty() && declared.space != space) {
      fail(fmt::format("the case gives `{}`. Use {}.", name_of(argument.kind),
                       declared.space == "buffer"  ? "state, next, input or output"
                       : declared.space == "local" ? "local, with its number of elements"
                                                   : "real or int"));
    }
    if (declared.type.starts_with("image") || declared.type == "sampler_t" ||
        (space == "value" && declared.lanes > 1)) {
      fail("a case can pass only buffers and scalars. Wrap the kernel in one that takes those.");
    }
    Parameter parameter{declared.name.empty() ? fmt::format("argument {}", index) : declared.name,
                        argument.dtype.value_or(declared.element.value_or(assumed_type(argument)))};
    if (argument.kind == Kind::local) {
      const int lanes = declared.lanes == 3 ? 4 : declared.lanes;
      parameter.local_bytes = declared.element ? size_of(*declared.element) * lanes : kUnknownLocalBytes;
    }
    if (argument.kind == Kind::real && !is_float(parameter.dtype)) fail("the case gives `real`. Use int.");
    if (argument.kind == Kind::integer && is_float(parameter.dtype)) fail("the case gives `int`. Use real.");
    if (argument.kind == Kind::integer && !fits(argument.value, parameter.dtype)) {
      fail(fmt::format("{} does not fit in it.", argument.value.values<std::int64_t>()[0]));
    }
    if (argument.is_buffer() && declared.lanes == 3 && !argument.shape.empty() && argument.shape.back() == 3) {
      fail("such a vector takes the room of four values, and the buffer's last axis has three. Pad it to four.");
    }
    if (!argument.file.empty() && !can_pass(argument, parameter.dtype)) {
      fail(fmt::format("{} holds {}. Save it as {}.", argument.file, name_of(argument.value.dtype()),
                       name_of(parameter.dtype)));
    }
    return parameter;
  }

 private:
  /// For a struct, or a driver that does not describe its parameters.
  DType assumed_type(const Argument& argument) const {
    if (argument.kind == Kind::next) return assumed_type(program_.arguments[*argument.partner]);
    if (argument.kind == Kind::integer) return DType::i32;
    return argument.file.empty() || argument.value.dtype() == case_real_ ? real_ : argument.value.dtype();
  }

  /// NumPy's defaults are f64 and i64, so those are converted; but a state's own type decides the case's precision.
  bool can_pass(const Argument& argument, DType type) const {
    const DType held = argument.value.dtype();
    if (is_float(held) != is_float(type)) return false;
    if (!is_float(type)) return fits(argument.value, type);
    return argument.kind == Kind::input || held == type || (held == case_real_ && type == real_);
  }

  const Program& program_;
  DType real_;
  DType case_real_;
};

}  // namespace

std::vector<Parameter> match_parameters(const std::vector<Declaration>& declarations, const Program& program,
                                        const SourceWords& words, DType real, DType case_real) {
  Names texts;
  for (const Declaration& declaration : declarations) texts.push_back(declaration.type + " " + declaration.name);
  if (declarations.size() != program.arguments.size()) {
    throw Error("{}({}) takes {}, but the case's args has {}. Give one for each, in order.", program.kernel,
                joined(texts, ", "), counted(declarations.size(), "argument"), program.arguments.size());
  }
  std::vector<Parameter> parameters;
  parameters.reserve(declarations.size());
  const Matcher matcher(program, real, case_real);
  for (std::size_t i = 0; i < declarations.size(); ++i) {
    parameters.push_back(matcher.match(i, resolved(declarations[i], words, real)));
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const auto partner = program.arguments[i].partner;
    if (!partner || parameters[i].dtype == parameters[*partner].dtype) continue;
    throw Error("arguments {} and {} of {} are a state and its next, but their types differ: `{}` and `{}`.", i,
                *partner, program.kernel, texts[i], texts[*partner]);
  }
  return parameters;
}

}  // namespace whydiff::kernel
