#include "formats/dump_folder.h"

#include "core/error.h"
#include "core/text.h"
#include "formats/npy.h"

namespace whydiff {
namespace {

/// With the number and extension, this stays within the 143 bytes that the strictest file systems allow.
constexpr std::size_t kMaxNameBytes = 110;

/// Keeps the end of a long name, where the names of one model differ.
std::string sanitised(std::string name) {
  for (char& c : name) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-';
    if (!plain) c = '_';
  }
  if (name.size() > kMaxNameBytes) name.erase(0, name.size() - kMaxNameBytes);
  name.erase(0, name.find_first_not_of('_'));
  return name.empty() ? "tensor" : name;
}

}  // namespace

DumpWriter::DumpWriter(const std::string& folder) : output_(unused_folder(folder)) {}

void DumpWriter::add(const std::string& name, std::int64_t index, Role role, const Tensor& tensor) {
  const std::string stem = fmt::format("out_{:04d}__{}", index, sanitised(name));
  std::string file = stem + ".npy";
  for (int copy = 2; !files_.insert(lower_case(file)).second; ++copy) file = fmt::format("{}~{}.npy", stem, copy);
  formats::write_npy(output_.create_member(file), tensor);
  written_.push_back({name, file, index, role, tensor.dtype()});
}

void DumpWriter::commit(const std::string& producer, std::optional<DType> precision) {
  const std::string text = formats::manifest_text({producer, precision, written_});
  output_.create_member(std::string(formats::kManifestName)).write(0, text.data(), text.size());
  output_.commit();
}

}  // namespace whydiff
