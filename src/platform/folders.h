#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <system_error>

#include "core/text.h"

// What std::filesystem cannot do, or not on every system.
namespace whydiff {

using Paths = std::vector<std::filesystem::path>;

/// The entries whose names begin with `prefix`, highest version first. None if the folder cannot be read.
Paths entries_of(const std::filesystem::path& folder, std::string_view prefix);

/// Gives each name in the folder, and whether it is known to be a regular file. Asking std::filesystem would take
/// longer than comparing small files does.
std::error_code list_folder(const std::string& folder, const std::function<void(std::string, bool)>& visit);

/// Why no file can be made in the folder, if that is plain beforehand.
std::error_code obstacle_to_writing(const std::string& folder);

/// Links are not followed. MinGW's std::filesystem takes a network's path for one on the current drive.
std::filesystem::path absolute_path(const std::filesystem::path& path);
/// The same without `.` and `..`.
std::filesystem::path normal_path(const std::filesystem::path& path);

/// Where writing to the path leads, through every link, even one whose target is yet to be made.
std::filesystem::path resolved_path(const std::string& path);

/// A pipe or a device, which is written in place.
bool is_pipe_or_device(const std::string& path);

/// Replaces a file or an empty folder in one step.
std::error_code move_onto(const std::filesystem::path& source, const std::filesystem::path& destination);

/// Gives a file a second name, without copying it if the system allows.
void add_name(const std::filesystem::path& file, const std::filesystem::path& name);

/// The variable by which users choose the temporary folder.
extern const char* const kTemporaryVariable;
/// The one that was chosen, or the system's, and then those that can stand in for it.
Names temporary_folders();

}  // namespace whydiff
