#include "libmonitor/protocol/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <boost/interprocess/anonymous_shared_memory.hpp>

#include "libmonitor/protocol/error.hpp"

namespace monitor::protocol {
namespace {

namespace ipc = boost::interprocess;

// What mapped_region needs to know of a file.
struct Mappable {
  int descriptor;
  [[nodiscard]] ipc::mapping_handle_t get_mapping_handle() const {
    return ipc::ipcdetail::mapping_handle_from_file_handle(descriptor);
  }
};

os::Descriptor sealed_file(const char* label, std::size_t bytes) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur) {  // to try would raise SIGXFSZ
    throw std::system_error(EFBIG, std::generic_category(),
                            "cannot share " + std::to_string(bytes) + " bytes under this `ulimit -f`");
  }
  auto file = os::Descriptor::checked(::memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING),
                                      "cannot create shared memory");
  if (::ftruncate(file.get(), static_cast<off_t>(bytes)) != 0 ||
      ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    os::throw_errno("cannot size shared memory to " + std::to_string(bytes) + " bytes");
  }
  return file;
}

}  // namespace

MemoryFile MemoryFile::create(const char* label, std::size_t bytes) {
  try {
    return {sealed_file(label, bytes), Access::read_write};
  } catch (const std::system_error& error) {
    return {bytes, error.what()};
  }
}

MemoryFile::MemoryFile(std::size_t bytes, std::string why_private) : why_private_(std::move(why_private)) {
  region_ = ipc::anonymous_shared_memory(bytes);
}

MemoryFile::MemoryFile(os::Descriptor file, Access access) : file_(std::move(file)) {
  const int seals = ::fcntl(file_.get(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0) throw Error("the shared memory is not a sealed memfd");
  region_ = ipc::mapped_region(Mappable{file_.get()},
                               access == Access::read_only ? ipc::read_only : ipc::read_write);
}

void MemoryFile::copy_out(const void* source, std::span<std::byte> target) const {
  const auto offset = static_cast<const std::byte*>(source) - bytes().data();
  if (::pread(file_.get(), target.data(), target.size(), offset) != std::ssize(target)) {
    os::throw_errno("cannot read shared memory");
  }
}

SharedMemory::SharedMemory(os::Descriptor file) : file_(std::move(file), MemoryFile::Access::read_write) {
  if (file_.bytes().size() != sizeof(Shared)) throw Error("the run's shared memory has the wrong size");
}

}  // namespace monitor::protocol
