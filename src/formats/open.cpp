#include "formats/open.h"

#include <algorithm>
#include <filesystem>

#include "core/file.h"
#include "formats/folder.h"
#include "formats/npy.h"
#include "formats/npz.h"
#include "formats/signature.h"

namespace whydiff {
namespace fs = std::filesystem;

TensorSource open_tensors(const std::string& path) {
  std::error_code reported_by_open;
  if (fs::is_directory(path, reported_by_open)) return formats::open_folder(path);

  const File file = File::open(path);
  const std::int64_t size = file.size();
  std::string start(std::min<std::size_t>(size, formats::kSignatureBytes), '\0');
  file.read(0, start.data(), start.size());
  if (formats::starts_like_zip(start)) return formats::open_npz(path);

  // A file that the user named is refused now, not when it is first read.
  formats::read_npy_header(file, 0, size, path);
  const std::string name = formats::without_npy_extension(fs::path(path).filename().string());
  return {.label = path, .entries = {formats::npy_entry(name, path)}, .ordered = true};
}

}  // namespace whydiff
