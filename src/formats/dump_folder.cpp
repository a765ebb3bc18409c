#include "formats/dump_folder.h"

#include <filesystem>

#include "core/error.h"
#include "core/text.h"
#include "formats/npy.h"
#include "platform/folders.h"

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

DumpWriter::DumpWriter(const std::string& folder, Appears appears) {
  if (folder.empty()) throw Error("the dump's folder is an empty path. Give it a name.");
  folder_ = absolute_path(folder).string();
  require_unused(folder);
  std::error_code error;
  if (appears == Appears::whole) {
    whole_.emplace(folder);
  } else if (std::filesystem::create_directories(folder_, error); error) {
    throw Error("cannot create {}: {}. Choose another path.", folder, error.message());
  }
}

void DumpWriter::write(const std::string& name, const std::function<void(const File&)>& content) {
  if (whole_) return content(whole_->create_member(name));
  StagedOutput file(folder_ + "/" + name);
  content(file.create_file());
  file.commit();
}

void DumpWriter::add(const std::string& name, std::int64_t index, Role role, const Tensor& tensor) {
  const std::string stem = fmt::format("out_{:04d}__{}", index, sanitised(name));
  std::string file = stem + ".npy";
  for (int copy = 2; !files_.insert(lower_case(file)).second; ++copy) file = fmt::format("{}~{}.npy", stem, copy);
  write(file, [&](const File& npy) { formats::write_npy(npy, tensor); });
  written_.push_back({name, file, index, role, tensor.dtype()});
}

void DumpWriter::commit(const std::string& producer, std::optional<DType> precision,
                        const std::optional<formats::MixedRun>& mixed_run) {
  const std::string text = formats::manifest_text({producer, precision, written_, mixed_run});
  write(std::string(formats::kManifestName), [&](const File& json) { json.write(0, text.data(), text.size()); });
  if (whole_) whole_->commit();
}

}  // namespace whydiff
