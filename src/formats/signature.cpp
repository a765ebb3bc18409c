#include "formats/signature.h"

#include "core/error.h"

namespace whydiff::formats {

bool starts_like_zip(std::string_view start) { return start.starts_with("PK\3\4") || start.starts_with("PK\5\6"); }

void refuse_known_mistakes(std::string_view start, const std::string& origin) {
  if (start.empty()) throw Error("{} is empty. Copy or write it again.", origin);
  if (kNpyMagic.starts_with(start)) throw Error("{} is truncated. Copy or write it again.", origin);
  if (start.starts_with("version https://git-lfs")) {
    throw Error("{} is a Git LFS pointer, not the data. Fetch it with `git lfs pull`.", origin);
  }
  if (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) {
    throw Error("{} is a Python pickle, which whydiff never loads. Save the array with numpy.save.", origin);
  }
  if (start.starts_with("\x1f\x8b\x08")) throw Error("{} is compressed with gzip. Unpack it first.", origin);
  if (start.starts_with("\x89PNG") || start.starts_with("\xff\xd8\xff")) {
    throw Error("{} is an image, which only --input takes, as a .png or .jpg file.", origin);
  }
}

void refuse_foreign(std::string_view start, const std::string& origin) {
  refuse_known_mistakes(start, origin);
  if (starts_like_zip(start)) {
    throw Error("{} is a zip archive, not an npy file. If it is an npz file, give its path by itself.", origin);
  }
  throw Error("{} is not an npy or npz file. Save the tensors with numpy.save or numpy.savez.", origin);
}

}  // namespace whydiff::formats
