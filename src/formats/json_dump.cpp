#include "formats/json_dump.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "formats/base64.h"
#include "formats/bounds.h"
#include "formats/json_scanner.h"
#include "formats/npy.h"
#include "formats/npy_header.h"
#include "formats/numbers.h"
#include "platform/encoding.h"

namespace whydiff::formats {
namespace {

using Open = std::function<Reader()>;

/// With more tensors than this, the user had Polygraphy mark inner ones as outputs too.
constexpr std::size_t kMostOutputs = 8;

ReadBytes bytes_in(std::string_view text) {
  return [text](std::int64_t offset, void* into, std::size_t bytes) { std::memcpy(into, text.data() + offset, bytes); };
}

/// The length of the base64 of an npy file, from the header at its start, or 0. Knowing it spares a pass over the text.
std::size_t base64_length(std::string_view text, const std::string& origin) {
  constexpr std::size_t kHeaderBytes = 128;
  constexpr std::size_t kDictionaryAt = 10;
  if (text.size() < 2 * kHeaderBytes || !text.starts_with("k05VTVBZAQB2")) return 0;
  try {
    std::string header(kHeaderBytes, '\0');
    base64_bytes(bytes_in(text), 0, 2 * kHeaderBytes, origin)(0, header.data(), header.size());
    return (kHeaderBytes + data_bytes(parse_npy_dictionary(header.substr(kDictionaryAt), origin), origin) + 2) / 3 * 4;
  } catch (const Error&) {
    // Opening the tensor says what is wrong with it.
    return 0;
  }
}

/// What trtexec says about one output.
struct Exported {
  std::optional<std::string> name;
  std::optional<Shape> shape;
  /// Whether the shape is the one that the run gave an output whose size depends on the data.
  bool is_final = false;
  /// Up to the closing bracket, and from the opening one unless the shape is final.
  std::string_view values;
};

class JsonLister {
 public:
  explicit JsonLister(const std::string& path)
      : path_(path), file_(path), json_(skim_text(file_.text(), *converted_), path_) {}

  std::vector<Part> list() {
    if (json_.peek() == '[') {
      json_.for_each_item([&] { json_.peek() == '{' ? read_object() : void(json_.skip()); });
    } else {
      read_object();
    }
    json_.expect_end();
    if (!exported_.entries.empty()) return {{{}, std::move(exported_)}};
    return std::move(parts_);
  }

 private:
  /// Polygraphy's results, one iteration of its inputs, or one of trtexec's outputs.
  void read_object() {
    TensorSource inputs = new_source();
    Exported output;
    json_.for_each_member([&](const std::string& key) {
      const char kind = json_.peek();
      if (kind == '{') {
        add_array(key, inputs);
      } else if (key == "lst" && kind == '[') {
        json_.for_each_item([&] { read_runner(); });
      } else if (key == "name" && kind == '"') {
        output.name = json_.string();
      } else if (key == "dimensions") {
        const std::optional<Shape> declared = read_dimensions();
        if (!output.is_final) output.shape = declared;
      } else if (key == "values" && kind == '[') {
        read_values(output);
      } else {
        json_.skip();
      }
    });
    if (output.name && !output.values.empty()) add_exported(*output.name, output);
    if (inputs.entries.empty()) return;
    for (TensorEntry& entry : inputs.entries) entry.role = Role::input;
    parts_.push_back({{fmt::format("iteration_{}", parts_.size())}, std::move(inputs), true});
  }

  /// From 10.7 the list may start with "Final shape is 1x10 reported by the output allocator."
  void read_values(Exported& output) {
    constexpr std::string_view kBefore = "Final shape is ";
    constexpr std::string_view kAfter = " reported by the output allocator.";
    std::string_view text = json_.rest().substr(1);
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (!text.starts_with(kBefore)) {
      output.values = json_.skip();
      return;
    }
    json_.skip_past(kBefore);
    const std::string_view extents = json_.skip_past(kAfter);
    output.shape =
        extents.size() == kAfter.size() ? Shape{} : shape_from(extents.substr(0, extents.size() - kAfter.size()));
    if (!output.shape) json_.refuse();
    output.is_final = true;
    output.values = json_.skip_past("]");
  }

  /// [name, [iteration, ...]]
  void read_runner() {
    std::string runner;
    std::int64_t iteration = 0;
    json_.for_each_item([&] {
      if (json_.peek() == '"') {
        runner = json_.string();
        return;
      }
      json_.for_each_item([&] {
        TensorSource outputs = new_source();
        json_.for_each_member([&](const std::string& key) {
          if (key != "outputs") return void(json_.skip());
          json_.for_each_member([&](const std::string& name) { add_array(name, outputs); });
        });
        if (outputs.entries.size() <= kMostOutputs) {
          for (TensorEntry& entry : outputs.entries) entry.role = Role::output;
        }
        const std::string name = fmt::format("iteration_{}", iteration++);
        if (!outputs.entries.empty()) parts_.push_back({{runner, name}, std::move(outputs), true});
      });
    });
  }

  void add_array(const std::string& name, TensorSource& source) {
    const std::string origin = fmt::format("{} in {}", name, path_);
    if (Open open = read_array(origin)) add(source, {name, origin, std::move(open)});
  }

  /// Empty if the object holds no array.
  Open read_array(const std::string& origin) {
    Open open;
    json_.for_each_member([&](const std::string& key) {
      if (key == "values" && json_.peek() == '{') {
        open = read_array(origin);
      } else if (key == "array" && json_.peek() == '"') {
        const std::string_view text = json_.raw_string(base64_length(json_.rest().substr(1), origin));
        open = [reopen = reopener(), origin, offset = offset_of(text), size = decoded_size(text)] {
          const ReadBytes bytes = base64_bytes(reopen(), offset, size, origin);
          return open_npy(bytes, read_npy_header(bytes, 0, size, origin), origin);
        };
      } else if (json_.skip(); key == "tensor") {
        open = [origin]() -> Reader {
          throw Error("{} is a pickled PyTorch tensor, which whydiff never loads. Give Polygraphy NumPy arrays.",
                      origin);
        };
      }
    });
    return open;
  }

  /// "1x3x8x8", or a list.
  std::optional<Shape> read_dimensions() {
    Shape shape;
    if (json_.peek() == '[') {
      json_.for_each_item([&] { add_axis(shape, json_.integer(), path_); });
      return shape;
    }
    const std::string text = json_.string();
    return text.empty() || text == "scalar" ? shape : shape_from(text);
  }

  void add_exported(const std::string& name, const Exported& output) {
    const std::string origin = fmt::format("{} in {}", name, path_);
    const auto open = [reopen = reopener(), origin, shape = output.shape, offset = offset_of(output.values),
                       length = std::ssize(output.values)] {
      if (length > kMaxDecodedBytes) {
        throw Error("{} is above the limit of {} GiB for text. Use --dumpRawBindingsToFile.", origin,
                    kMaxDecodedBytes >> 30);
      }
      std::string text(length, '\0');
      reopen()(offset, text.data(), length);
      if (!text.starts_with('[')) text.insert(0, "[");
      PrintedNumbers numbers;
      JsonScanner json(text, origin);
      json.for_each_item([&] {
        if (!numbers.add(json.word())) json.refuse();
      });
      const Shape flat{static_cast<std::int64_t>(numbers.size())};
      if (shape && data_bytes({DType::u8, *shape}, origin) != flat[0]) {
        throw Error("{} has {} for the shape {}. Export it again.", origin, counted(flat[0], "value"),
                    shape_text(*shape));
      }
      return numbers.finish(shape.value_or(flat));
    };
    add(exported_, {name, origin, open, std::nullopt, Role::output});
  }

  void add(TensorSource& source, TensorEntry entry) {
    check_tensor_count(++tensors_, path_);
    source.entries.push_back(std::move(entry));
  }

  /// Entries hold this and not the file, which may be one of thousands.
  std::function<ReadBytes()> reopener() const {
    if (converted_->empty()) return [path = path_] { return bytes_of(File::open(path)); };
    return [text = converted_]() -> ReadBytes {
      return [text](std::int64_t offset, void* into, std::size_t bytes) { bytes_in (*text)(offset, into, bytes); };
    };
  }

  std::int64_t offset_of(std::string_view part) const {
    return converted_->empty() ? file_.offset_of(part) : part.data() - converted_->data();
  }

  TensorSource new_source() const { return {.label = path_, .true_names = true}; }

  const std::string& path_;
  MappedFile file_;
  /// Empty unless the file is UTF-16.
  std::shared_ptr<std::string> converted_ = std::make_shared<std::string>();
  JsonScanner json_;
  std::vector<Part> parts_;
  TensorSource exported_ = new_source();
  std::size_t tensors_ = 0;
};

}  // namespace

std::vector<Part> open_json_dump(const std::string& path) { return JsonLister(path).list(); }

}  // namespace whydiff::formats
