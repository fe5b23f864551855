// What only the CPU back end promises.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

#ifdef __SSE__
#include <pmmintrin.h>
#endif

#include "kernels/cpu/scan.hpp"
#include "tests/kernels/scan_check.hpp"

namespace monitor::test {
namespace {

using namespace kernels;
using cpu::InstructionSet;
using cpu::Scanner;

Backend through(Scanner& scanner, int threads) {
  return [&scanner, threads](auto /*memory*/, auto inputs, auto output) {
    scanner.scan(inputs, output, threads);
  };
}

ScanResult scan_with(int threads, const Batch& batch) {
  Scanner scanner;
  return scan(through(scanner, threads), batch.memory(), batch.inputs());
}

// Enough for several threads, with subnormals and a NaN.
Batch long_batch(int misalignment = 0, std::int64_t stride = 1) {
  constexpr std::int64_t kCount = 700'001;
  Batch batch;
  for (const DType dtype : kDTypes) {
    Values values = normal_values(kCount, 1, 0, range_of(dtype).smallest / range_of(dtype).epsilon);
    values[kCount / 2] = kNan;
    batch.add(dtype, values, {1, {kCount}, {stride}}, misalignment);
  }
  return batch;
}

// The blocked signals of every thread but the first, oldest first.
std::vector<std::uint64_t> pool_signal_masks() {
  std::vector<std::uint64_t> masks;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    if (task.path().filename() == std::to_string(getpid())) continue;
    std::ifstream status(task.path() / "status");
    for (std::string word; status >> word;) {
      if (word == "SigBlk:") status >> std::hex >> masks.emplace_back();
    }
  }
  return masks;
}

TEST_CASE("every instruction set of this CPU agrees with the reference") {
  for (const auto widest : {InstructionSet::baseline, InstructionSet::avx2, InstructionSet::avx512}) {
    Scanner scanner(widest);
    CAPTURE(widest);
    checked_scan(through(scanner, 3), every_narrow_value());
    for (int seed = 500; seed < 560; ++seed) {
      CAPTURE(seed);
      checked_scan(through(scanner, 3), random_batch(seed));
    }
  }
}

TEST_CASE("no instruction set reads past a tensor that ends with its page") {
  constexpr std::size_t kPage = 4096;
  auto* pages = static_cast<std::byte*>(
      mmap(nullptr, 2 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  REQUIRE(mprotect(pages + kPage, kPage, PROT_NONE) == 0);
  // In every dtype the elements lie far from zero and end in a NaN or the maximum, so each loop runs to the
  // end.
  for (std::size_t i = 0; i < kPage; ++i) pages[i] = static_cast<std::byte>(0x40 + i % 3);
  pages[kPage - 2] = pages[kPage - 1] = std::byte{0xFF};
  for (const bool damaged : {true, false}) {
    if (!damaged) pages[kPage - 2] = pages[kPage - 1] = std::byte{0x44};
    std::vector<ScanInput> inputs;
    for (const DType dtype : kDTypes) {
      for (std::int64_t count = 1; count < 40; ++count) {
        inputs.push_back({{pages + kPage - count * size_of(dtype), dtype, Layout::row_major({count})}});
      }
    }
    for (const auto widest : {InstructionSet::baseline, InstructionSet::avx2, InstructionSet::avx512}) {
      Scanner scanner(widest);
      CHECK(scan(through(scanner, 1), {}, inputs).header.totals.bad_tensor_count ==
            (damaged ? inputs.size() : 0));
    }
  }
  munmap(pages, 2 * kPage);
}

TEST_CASE("the bits do not depend on the number of threads") {
  const Batch batch = long_batch();
  const ScanResult alone = scan_with(1, batch);
  for (const int threads : {0, 2, 3, 16}) CHECK(same_bits(scan_with(threads, batch), alone));
}

TEST_CASE("the bits do not depend on the address or the spacing") {
  const ScanResult aligned = scan_with(2, long_batch());
  CHECK(same_bits(scan_with(2, long_batch(1)), aligned));
  CHECK(same_bits(scan_with(2, long_batch(7, -2)), aligned));
}

TEST_CASE("the caller's floating-point mode is neither felt nor changed") {
  const Batch batch = long_batch();
  const ScanResult usual = scan_with(3, batch);
  Scanner scanner;
  int rounding_after = 0;
  int flags_after = 0;
  const Backend in_odd_mode = [&](auto /*memory*/, auto inputs, auto output) {
    std::feclearexcept(FE_ALL_EXCEPT);
    std::fesetround(FE_UPWARD);
    feenableexcept(FE_INVALID);
#ifdef __SSE__
    _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#endif
    scanner.scan(inputs, output, 3);
    rounding_after = std::fegetround();
    flags_after = std::fetestexcept(FE_ALL_EXCEPT);
    std::fesetenv(FE_DFL_ENV);
  };
  CHECK(same_bits(scan(in_odd_mode, batch.memory(), batch.inputs()), usual));
  CHECK(rounding_after == FE_UPWARD);
  CHECK(flags_after == 0);
}

TEST_CASE("threads start only for a long scan and block signals") {
  const std::vector<std::uint64_t> before = pool_signal_masks();
  Scanner scanner;
  Batch tiny;
  for (int i = 0; i < 1000; ++i) tiny.add(DType::float32, Values(16, i));
  checked_scan(through(scanner, 3), tiny);
  CHECK(pool_signal_masks().size() <= before.size());

  checked_scan(through(scanner, 3), long_batch());
  const std::vector<std::uint64_t> after = pool_signal_masks();
  REQUIRE(after.size() >= 2);
  for (const std::uint64_t mask : std::span(after).last(2)) {
    for (const int signal : {SIGINT, SIGTERM, SIGCHLD, SIGUSR1}) CHECK((mask >> (signal - 1)) % 2 == 1);
  }
  sigset_t own;
  pthread_sigmask(SIG_SETMASK, nullptr, &own);
  CHECK(sigismember(&own, SIGUSR1) == 0);
}

// A late daemon may still be reading when the trainer moves on.
TEST_CASE("a tensor that is overwritten during a scan leaves no trace in the next") {
  std::vector<std::atomic<float>> changing(5000);
  const std::vector<ScanInput> inputs{{{changing.data(), DType::float32, {1, {std::ssize(changing)}, {1}}}}};
  const std::jthread trainer([&](const std::stop_token& stop) {
    const Values values{0, 1e30, kNan, -1e-30, 1, kInf, 2};
    for (std::size_t turn = 0; !stop.stop_requested(); ++turn) {
      const auto value = static_cast<float>(values[turn % values.size()]);
      for (auto& element : changing) element.store(value, std::memory_order_relaxed);
    }
  });
  Scanner scanner;
  Batch steady;
  steady.add(DType::float32, {0, 1e-35, 1, 1e35});
  const ScanResult right = checked_scan(through(scanner, 3), steady);
  for (int i = 0; i < 10'000; ++i) {
    scan(through(scanner, 3), {}, inputs);
    REQUIRE(same_bits(scan(through(scanner, 3), steady.memory(), steady.inputs()), right));
  }
}

}  // namespace
}  // namespace monitor::test
