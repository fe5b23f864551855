// Runs a scan on either back end and holds it to the reference.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include "kernels/core/figures.hpp"
#include "tests/kernels/backend.hpp"
#include "tests/kernels/batch.hpp"
#include "tests/kernels/reference.hpp"

namespace monitor::test {

inline constexpr std::size_t kLong = 300'007;  // more than one thread or block takes

using Backend = std::function<decltype(scan_on_gpu)>;

// These two keep one scanner for the whole program, so whatever a scan leaves behind meets the next.
Backend cpu_backend();
Backend gpu_backend();  // skips the test where there is no GPU

struct Scanned {
  kernels::Partial partial;
  kernels::Figures figures;
  std::optional<std::vector<kernels::BinCount>> bins;  // empty when the output had no room
};

struct ScanResult {
  kernels::ScanHeader header;
  std::vector<Scanned> tensors;
};

// Checks only that the output is well formed. By default it has room for every histogram.
ScanResult scan(const Backend& backend, std::span<const std::byte> memory,
                std::span<const kernels::ScanInput> inputs, std::optional<std::size_t> room_for_bins = {});

// Checks every field to the accuracy that is promised for the dtype.
void check_scanned(const Scanned& found, const Reference& right, kernels::DType dtype);

// Scans, and checks every tensor and the totals.
ScanResult checked_scan(const Backend& backend, const Batch& batch,
                        std::optional<std::size_t> room_for_bins = {});
Scanned checked_scan(const Backend& backend, kernels::DType dtype, const Values& values);

bool same_bits(const ScanResult& a, const ScanResult& b);

}  // namespace monitor::test

// Defines the cases "NAME - Cpu" and "NAME - Gpu" with one body, which scans on `backend`.
#define SCAN_TEST(name, tags) SCAN_TEST_WITH_BODY(name, tags, INTERNAL_CATCH_UNIQUE_NAME(scan_test_))
#define SCAN_TEST_WITH_BODY(name, tags, body)                     \
  void body(const Backend& backend);                              \
  TEST_CASE(name " - Cpu", tags) { body(cpu_backend()); }         \
  TEST_CASE(name " - Gpu", tags "[gpu]") { body(gpu_backend()); } \
  void body(const Backend& backend)
