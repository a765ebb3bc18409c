#include "formats/npz.h"

#include <zip.h>

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <unordered_set>

#include "core/error.h"
#include "core/text.h"
#include "formats/bounds.h"
#include "formats/npy.h"
#include "formats/tree.h"

namespace whydiff::formats {
namespace {

/// Up to this size, even a stored member is copied out, which verifies its checksum at no cost worth saving.
constexpr std::int64_t kMaxCopiedBytes = 64 << 10;
/// Larger members are unpacked to the temporary folder.
constexpr std::int64_t kLargestMemberInMemory = 16 << 20;
/// The first piece holds any header.
constexpr std::int64_t kPieceBytes = 2 * kMaxHeaderBytes;

class Archive {
 public:
  explicit Archive(const std::string& path) : path_(path), size_(File::open(path).size()), stream_(open_stream(path)) {
    zip_source_t* source = zip_source_filep_create(stream_, 0, -1, nullptr);
    zip_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
    if (zip_) return;
    zip_source_free(source);
    throw Error("{} is a truncated or damaged npz file. Copy or write it again.", path);
  }

  Names member_names() const {
    const std::size_t count = zip_get_num_entries(zip_.get(), 0);
    check_tensor_count(count, path_);
    Names names(count);
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (const char* name = zip_get_name(zip_.get(), i, ZIP_FL_ENC_RAW)) names[i] = name;
    }
    return names;
  }

  std::shared_ptr<const TensorReader> open(std::size_t index, const std::string& origin) const {
    const std::lock_guard lock(mutex_);
    zip_stat_t status;
    const Member member(zip_fopen_index(zip_.get(), index, 0), zip_fclose);
    if (!member || zip_stat_index(zip_.get(), index, 0, &status) != 0) {
      throw Error("cannot read {}: {}. Write it again with numpy.savez.", origin, zip_strerror(zip_.get()));
    }
    if (status.comp_method == ZIP_CM_STORE && status.size > kMaxCopiedBytes && status.size <= size_) {
      const ReadBytes bytes = bytes_of(File::open(path_));
      return open_npy(bytes, read_npy_header(bytes, offset_of(member, origin), status.size, origin), origin);
    }
    if (status.size > kMaxUnpackedBytes) {
      throw Error("{} unpacks to more than {} GiB. Save it uncompressed, with numpy.save.", origin,
                  kMaxUnpackedBytes >> 30);
    }
    return unpack(member, status.size, origin);
  }

 private:
  using Member = std::unique_ptr<zip_file_t, int (*)(zip_file_t*)>;

  static void read(const Member& member, char* destination, std::int64_t bytes, const std::string& origin) {
    if (zip_fread(member.get(), destination, bytes) != bytes) refuse_damaged(origin);
  }

  [[noreturn]] static void refuse_damaged(const std::string& origin) {
    throw Error("{} is damaged: its data does not match its size or checksum. Copy or write the file again.", origin);
  }

  /// libzip does not tell where a stored member starts, but reading from it takes the stream there.
  std::int64_t offset_of(const Member& member, const std::string& origin) const {
    char first = 0;
    read(member, &first, 1, origin);
    return position_in(stream_) - 1;
  }

  static std::shared_ptr<const TensorReader> unpack(const Member& member, std::int64_t size,
                                                    const std::string& origin) {
    const auto file =
        std::make_shared<const File>(size > kLargestMemberInMemory ? File::temporary() : File::in_memory("npz"));
    std::string piece(std::min(size, kPieceBytes), '\0');
    const auto copy_piece = [&](std::int64_t at) {
      const std::int64_t bytes = std::min(size - at, kPieceBytes);
      read(member, piece.data(), bytes, origin);
      file->write(at, piece.data(), bytes);
    };
    copy_piece(0);
    const ReadBytes unpacked = [file](std::int64_t at, void* into, std::size_t bytes) { file->read(at, into, bytes); };
    const RawArray array = read_npy_header(unpacked, 0, size, origin);
    for (std::int64_t at = kPieceBytes; at < size; at += kPieceBytes) copy_piece(at);
    // libzip compares the checksum when a read meets the end.
    if (zip_fread(member.get(), piece.data(), 1) != 0) refuse_damaged(origin);
    return open_npy(unpacked, array, origin);
  }

  std::string path_;
  std::int64_t size_;
  /// Closed by libzip.
  std::FILE* stream_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_{nullptr, zip_discard};
  /// An archive may be used by one thread at a time.
  mutable std::mutex mutex_;
};

}  // namespace

TensorSource open_npz(const std::string& path) {
  const auto archive = std::make_shared<const Archive>(path);
  const Names members = archive->member_names();
  TensorSource source{.label = path, .ordered = true};
  std::unordered_set<std::string_view> seen;
  for (std::size_t i = 0; i < members.size(); ++i) {
    // macOS keeps each file's attributes under its name in this folder.
    if (!has_npy_extension(members[i]) || members[i].starts_with("__MACOSX/")) continue;
    const std::string name = without_npy_extension(members[i]);
    if (!seen.insert(members[i]).second) {
      throw Error("{} holds two arrays named {}. Write it again with distinct names.", path, name);
    }
    const std::string origin = fmt::format("{} in {}", name, path);
    source.entries.push_back({name, origin, [archive, i, origin] { return archive->open(i, origin); }});
  }
  if (!source.entries.empty()) return source;
  if (std::ranges::any_of(members, [](const std::string& member) { return member.ends_with(".pkl"); })) {
    throw Error("{} holds a Python pickle, as torch.save writes, which whydiff never loads. Use numpy.savez.", path);
  }
  throw Error("{} is an archive with no npy arrays in it. Save the tensors with numpy.savez.", path);
}

}  // namespace whydiff::formats
