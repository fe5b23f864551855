#include <algorithm>
#include <cstdint>
#include <cstring>

#include "kernels/cuda/launch.hpp"
#include "kernels/cuda/upload.hpp"

namespace monitor::kernels::cuda {
namespace {

// A launch costs by the size of its parameters, whatever part of them is used.
constexpr unsigned kSmallWords = 1000;
constexpr unsigned kLargeWords = 8184;
constexpr unsigned kThreads = 128;

template <unsigned kWords>
struct Parcel {
  std::uint32_t words[kWords];
};

template <unsigned kWords>
__global__ void unpack_kernel(const __grid_constant__ Parcel<kWords> parcel, std::byte* to, unsigned words) {
  const unsigned word = blockIdx.x * kThreads + threadIdx.x;
  if (word < words) reinterpret_cast<std::uint32_t*>(to)[word] = parcel.words[word];
}

// Returns how many bytes it took.
template <unsigned kWords>
std::size_t send(std::span<const std::byte> bytes, std::byte* to, cudaStream_t stream) {
  Parcel<kWords> parcel;
  const std::size_t taken = std::min(bytes.size(), sizeof(parcel));
  std::memcpy(parcel.words, bytes.data(), taken);
  const auto words = static_cast<unsigned>(taken / 4);
  launch(unpack_kernel<kWords>, {(words + kThreads - 1) / kThreads, kThreads, stream}, parcel, to, words);
  return taken;
}

}  // namespace

void upload(std::span<const std::byte> bytes, std::byte* to, cudaStream_t stream) {
  for (std::size_t sent = 0; sent < bytes.size();) {
    const auto rest = bytes.subspan(sent);
    sent += (rest.size() > sizeof(Parcel<kSmallWords>) ? send<kLargeWords>
                                                       : send<kSmallWords>)(rest, to + sent, stream);
  }
}

void load_upload() {
  load(unpack_kernel<kSmallWords>);
  load(unpack_kernel<kLargeWords>);
}

}  // namespace monitor::kernels::cuda
