#include "daemon/worker/chunks.hpp"

#include "libmonitor/protocol/error.hpp"

namespace monitor::daemon {
namespace {

// Beyond any real address, and low enough that no sum below overflows.
constexpr std::uint64_t kAddressLimit = std::uint64_t{1} << 60;

}  // namespace

void Chunks::map(std::uint64_t generation, const protocol::Chunk& chunk, const os::Descriptor& file) {
  if (std::max({chunk.reservation, chunk.reservation_bytes, chunk.address, chunk.bytes}) > kAddressLimit ||
      chunk.bytes == 0 || chunk.address < chunk.reservation ||
      chunk.address + chunk.bytes > chunk.reservation + chunk.reservation_bytes) {
    throw protocol::Error("a chunk lies outside its reservation");
  }
  const auto after = by_address_.lower_bound(chunk.address + chunk.bytes);
  if (addresses_.contains(generation) ||
      (after != by_address_.begin() &&
       std::prev(after)->first + std::prev(after)->second.bytes > chunk.address)) {
    throw protocol::Error("a chunk takes the place of one that is still mapped");
  }
  const std::shared_ptr<std::byte> twin = twin_for(chunk);
  std::byte* data = twin.get() + (chunk.address - chunk.reservation);
  by_address_.emplace(chunk.address,
                      Mapped{chunk.bytes, data, twin, device_.map_at({data, chunk.bytes}, file)});
  addresses_.emplace(generation, chunk.address);
}

void Chunks::unmap(std::uint64_t generation) {
  if (const auto address = addresses_.extract(generation)) by_address_.erase(address.mapped());
}

const std::byte* Chunks::locate(const protocol::PlannedTensor& tensor) const {
  const auto refuse = [] { return protocol::Error("a tensor reaches outside its chunks"); };
  if (!protocol::fits(tensor, kAddressLimit)) throw refuse();
  const auto dtype = static_cast<kernels::DType>(tensor.dtype);
  const kernels::ByteExtent extent = kernels::byte_extent(tensor.layout, dtype).value();

  auto chunk = by_address_.upper_bound(tensor.offset + extent.begin);
  if (chunk == by_address_.begin()) throw refuse();
  const auto& [base, lowest] = *--chunk;
  for (std::uint64_t covered = base; std::cmp_less(covered, tensor.offset + extent.end); ++chunk) {
    if (chunk == by_address_.end() || chunk->first != covered || chunk->second.twin != lowest.twin)
      throw refuse();
    covered += chunk->second.bytes;
  }
  const std::byte* data = lowest.data + (tensor.offset - base);
  if (reinterpret_cast<std::uintptr_t>(data) % size_of(dtype) != 0)
    throw protocol::Error("a tensor is misaligned");
  return data;
}

std::shared_ptr<std::byte> Chunks::twin_for(const protocol::Chunk& chunk) {
  const std::pair name(chunk.reservation, chunk.reservation_bytes);
  if (auto twin = twins_[name].lock()) return twin;
  std::erase_if(twins_, [](const auto& entry) { return entry.second.expired(); });
  auto twin = device_.reserve(chunk.reservation_bytes);
  twins_[name] = twin;
  return twin;
}

}  // namespace monitor::daemon
