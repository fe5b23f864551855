// What to make of a file that cannot be written.
#pragma once

#include <exception>
#include <filesystem>

namespace monitor::history {

// Throws `error` again as one that names the file and the system's own cause, which SQLite keeps to itself.
// A damaged file is first renamed, never deleted, so that its run can go on in a new one.
[[noreturn]] void fail_to_write(const std::filesystem::path& file, const std::exception& error);

}  // namespace monitor::history
