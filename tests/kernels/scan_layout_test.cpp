// Lengths, alignments, strides and lists. NaN surrounds every tensor of a Batch and fills its gaps.
#include <sys/mman.h>

#include <algorithm>
#include <cmath>

#include "tests/kernels/scan_check.hpp"

namespace monitor::test {
namespace {

using namespace kernels;

constexpr std::int64_t kPast32Bits = (std::int64_t{1} << 32) + 1;

// The last element holds the maximum, and the first the minimum.
Values with_marked_ends(std::size_t count) {
  Values values = normal_values(count, count);
  if (count > 0) values.back() = 50;
  if (count > 1) values.front() = -40;
  return values;
}

void check_misalignments(const Backend& backend, const std::vector<std::size_t>& lengths, int below_bytes) {
  for (const DType dtype : kDTypes) {
    for (const std::size_t length : lengths) {
      const Values values = with_marked_ends(length);
      Batch batch;
      // Long tensors of single bytes take every third offset, to keep the test quick.
      const int step = size_of(dtype) == 1 && length > 10'000 ? 3 : 1;
      for (int offset = 0; offset * size_of(dtype) < below_bytes; offset += step)
        batch.add(dtype, values, offset);
      CHECK(checked_scan(backend, batch).header.totals.non_finite_count == 0);
    }
  }
}

SCAN_TEST("short lengths are right at every misalignment", "") {
  std::vector<std::size_t> lengths{0, 1, 2, 3, 5, 6, 11, 23, 100, 1000};
  for (std::size_t power = 8; power <= 8192; power *= 2)
    lengths.insert(lengths.end(), {power - 1, power, power + 1});
  check_misalignments(backend, lengths, 64);
}

SCAN_TEST("long lengths are right at every misalignment", "") {
  check_misalignments(backend, {16'383, 32'768, 32'769, 65'543, 131'071, 131'072, 131'073, 262'145}, 16);
}

SCAN_TEST("tensors of several megabytes are right at every misalignment", "[large]") {
  check_misalignments(backend, {2'500'003}, 16);
}

SCAN_TEST("tensors of many megabytes are right beside small ones", "") {
  Batch batch;
  for (const DType dtype : kDTypes) {
    batch.add(dtype, with_marked_ends(3'000'001), 3).add(dtype, with_marked_ends(77), 1).add(dtype, {});
  }
  checked_scan(backend, batch);
}

SCAN_TEST("a strided view gives the figures of its contiguous copy", "") {
  const std::vector<Layout> layouts{
      {0, {}, {}},                            // a scalar
      {2, {513, 700}, {1, 513}},              // transposed
      {4, {16, 24, 3, 3}, {216, 1, 72, 24}},  // channels last
      {1, {100'003}, {3}},                    // every third
      {2, {37, 4099}, {5000, 1}},             // long rows with gaps between them
      {2, {5000, 3}, {4, 1}},                 // short ones
      {1, {70'001}, {-1}},                    // reversed
      {3, {9, 50, 31}, {-4000, 70, -2}},      // partly reversed
      {2, {300, 500}, {-1, -300}},            // transposed and reversed
      {2, {130, 257}, {1, 160}},              // transposed, with gaps
      {3, {7, 40, 33}, {1, 0, 7}},            // transposed and repeated
      {2, {300, 41}, {0, 1}},                 // one row, repeated
      {2, {41, 300}, {1, 0}},                 // one column, repeated
      {2, {200, 64}, {1, 1}},                 // overlapping windows
      {3, {1, 3000, 1}, {12345, 1, -7}},      // contiguous but for axes of length 1
      {3, {5, 0, 7}, {100, 10, 2}},           // empty
      {8, {2, 3, 2, 3, 2, 3, 2, 3}, {1, 2, 6, 12, 36, 72, 216, 432}},
  };
  for (const DType dtype : kDTypes) {
    Batch batch;
    for (const Layout& layout : layouts) batch.add(dtype, normal_values(layout.count(), 1), layout, 1);
    CHECK(checked_scan(backend, batch).header.totals.non_finite_count == 0);
  }
}

SCAN_TEST("in a strided tensor the lowest logical index wins wherever it lies in memory", "") {
  const std::vector<Layout> layouts{{2, {513, 700}, {1, 513}},
                                    {2, {3, 40'001}, {1, 3}},
                                    {2, {40'001, 3}, {1, 40'001}},
                                    {4, {40, 130, 7, 9}, {8190, 1, 1170, 130}},
                                    {3, {50, 3, 401}, {401, 20'050, 1}},
                                    {6, {5, 4, 7, 3, 9, 11}, {1, 5, 20, 140, 420, 3780}},
                                    {2, {130, 257}, {1, 160}},
                                    {2, {130, 257}, {-1, -130}},
                                    {2, {90, 300}, {0, 1}},
                                    {2, {300, 90}, {1, 0}}};
  std::mt19937 random(5);
  for (const DType dtype : kDTypes) {
    Batch batch;
    for (const Layout& layout : layouts) {
      // From a few scattered ties to nothing but ties.
      for (const unsigned one_in : {30'000U, 50U, 1U}) {
        Values values(layout.count(), 0.5);
        for (double& value : values) {
          if (random() % one_in == 0) value = std::array{-2.0, 0.0, 3.0, kNan, -kInf}[random() % 5];
        }
        batch.add(dtype, values, layout, static_cast<int>(random() % 8));
      }
      batch.add(dtype, Values(layout.count(), 7), layout);
    }
    CHECK(checked_scan(backend, batch).header.totals.bad_tensor_count >= layouts.size());
  }
}

SCAN_TEST("indices follow the logical shape and not the memory", "") {
  // Memory holds the columns one after the other, so of two equals the later comes first.
  const Values rows{0, 9, -9, kNan, 9, -9, kInf, 0, 0, 0, 0, 0};
  const Figures found =
      checked_scan(backend, Batch().add(DType::float32, rows, {2, {3, 4}, {1, 3}})).tensors[0].figures;
  CHECK(found.argmax == 1);
  CHECK(found.argmin == 2);
  CHECK(found.first_non_finite == 3);
}

// Pages that are never written all share one page of zeros.
class Zeros {
 public:
  explicit Zeros(std::size_t bytes) {
    void* mapped =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(mapped != MAP_FAILED);
    madvise(mapped, bytes, MADV_HUGEPAGE);
    bytes_ = {static_cast<std::byte*>(mapped), bytes};
  }
  ~Zeros() { munmap(bytes_.data(), bytes_.size()); }
  Zeros(const Zeros&) = delete;
  Zeros& operator=(const Zeros&) = delete;

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

SCAN_TEST("indices past 32 bits are exact", "[large]") {
  // The same byte is 448 in float8_e4m3 and a NaN in float8_e5m2.
  const Zeros zeros(kPast32Bits);
  zeros.bytes().back() = std::byte{0x7E};
  const Layout layout = Layout::row_major({kPast32Bits});
  const std::vector<ScanInput> inputs{{{zeros.bytes().data(), DType::float8_e4m3, layout}},
                                      {{zeros.bytes().data(), DType::float8_e5m2, layout}}};
  const ScanResult result = scan(backend, zeros.bytes(), inputs);
  for (const Scanned& found : result.tensors) {
    CHECK(found.partial.count == kPast32Bits);
    CHECK(found.partial.zero_count == kPast32Bits - 1);
    CHECK(found.figures.argmin == 0);
  }
  CHECK(result.tensors[0].figures.argmax == kPast32Bits - 1);
  CHECK(is_near(result.tensors[0].figures.l2_norm, 448, 1e-6));
  CHECK(result.tensors[1].figures.first_non_finite == kPast32Bits - 1);
  CHECK(result.header.totals.first_bad_index == kPast32Bits - 1);
}

SCAN_TEST("a transposed tensor's indices past 32 bits are exact", "[large]") {
  constexpr std::int64_t kRows = 65'601;
  constexpr std::int64_t kColumns = 65'539;
  const Zeros zeros(kRows * kColumns * sizeof(std::uint16_t));
  const auto place = [&](std::int64_t row, std::int64_t column, double value) {
    reinterpret_cast<std::uint16_t*>(zeros.bytes().data())[row + column * kRows] =
        encode(value, DType::bfloat16);
    return static_cast<std::uint64_t>(row * kColumns + column);
  };
  // Of each pair, the one that wins lies later in memory.
  const auto place_pair = [&](std::int64_t row, std::int64_t column, double value) {
    place(row + 1, 3, value);
    return place(row, column, value);
  };
  const std::uint64_t argmax = place_pair(kRows - 2, kColumns - 1, 5);
  const std::uint64_t argmin = place_pair(kRows - 4, 4, -3);
  const std::uint64_t first_nan = place_pair(kRows - 6, kColumns - 2, kNan);
  REQUIRE(first_nan > kPast32Bits);

  const std::vector<ScanInput> inputs{
      {{zeros.bytes().data(), DType::bfloat16, {2, {kRows, kColumns}, {1, kRows}}}}};
  const Scanned found = scan(backend, zeros.bytes(), inputs).tensors[0];
  CHECK(found.partial.zero_count == kRows * kColumns - 6);
  CHECK(found.figures.argmax == argmax);
  CHECK(found.figures.argmin == argmin);
  CHECK(found.figures.first_non_finite == first_nan);
  CHECK(is_near(found.figures.l1_norm, 16, 1e-6));
}

SCAN_TEST("a bin counts past 32 bits", "[large]") {
  constexpr std::int64_t kRow = 1 << 16;
  Batch batch;
  batch.add(DType::float32, Values(kRow, 3));
  std::vector<ScanInput> inputs = batch.inputs();
  inputs[0].view.layout = {2, {kRow + 1, kRow}, {0, 1}};
  const Scanned found = scan(backend, batch.memory(), inputs).tensors[0];
  CHECK(found.bins == std::vector{BinCount::of(0x404, (kRow + 1) * kRow)});
  CHECK(is_near(found.figures.l1_norm, 3 * (kRow + 1) * kRow, 1e-6));
  CHECK(found.figures.variance == 0);
}

SCAN_TEST("empty tensors keep their place in a list", "") {
  Batch batch;
  for (const std::size_t count : {4, 0, 0, 9}) batch.add(DType::float32, Values(count, 1));
  const ScanResult result = checked_scan(backend, batch);
  Values norms;
  for (const Scanned& found : result.tensors) norms.push_back(found.figures.l2_norm.value_or(kNan));
  CHECK(norms == Values{2, 0, 0, 3});
  CHECK(result.header.totals.tensor_count == 2);
}

SCAN_TEST("a list with no elements has empty totals", "") {
  CHECK(checked_scan(backend, Batch()).header.totals == Totals{});
  CHECK(checked_scan(backend, Batch().add(DType::float16, {})).header.totals == Totals{});
}

SCAN_TEST("5000 tiny tensors of mixed dtypes are each right", "") {
  Batch batch;
  for (int i = 0; i < 5000; ++i) {
    Values values = normal_values(16, i, 0, std::ldexp(1, i % 19 - 12));
    if (i % 1000 == 777) values[i % 16] = kInf;
    batch.add(kDTypes[i % kDTypes.size()], values, i % 8);
  }
  const Totals totals = checked_scan(backend, batch).header.totals;
  CHECK(totals.bad_tensor_count == 5);
  CHECK(totals.first_bad_tensor == 777);
}

SCAN_TEST("tensors outside the totals are scanned but reach no verdict", "") {
  Batch batch;
  batch.add(DType::float32, {kNan, 1e30}).leave_last_out_of_totals();
  batch.add(DType::float16, {3}).add(DType::bfloat16, {4, kInf, kNan}).add(DType::float32, {kNan});
  const ScanResult result = checked_scan(backend, batch);
  CHECK(result.tensors[0].partial.nan_count == 1);
  CHECK(result.header.totals == Totals{.tensor_count = 3,
                                       .non_finite_count = 3,
                                       .squares = {25},
                                       .bad_tensor_count = 2,
                                       .first_bad_tensor = 2,
                                       .first_bad_count = 2,
                                       .first_bad_index = 1});
}

SCAN_TEST("a short output loses whole histograms and nothing else", "") {
  Batch batch;
  for (const std::size_t count : {5000, 400'000, 50, 5000})
    batch.add(DType::float16, normal_values(count, count));
  std::size_t needed = 0;
  for (const Scanned& found : checked_scan(backend, batch).tensors) needed += found.bins.value().size();

  const auto histograms_with = [&](std::size_t room) {
    return std::ranges::count_if(checked_scan(backend, batch, room).tensors,
                                 [](const Scanned& found) { return found.bins.has_value(); });
  };
  CHECK(histograms_with(0) == 0);
  CHECK(histograms_with(needed - 1) == 3);
  CHECK(histograms_with(needed) == 4);
}

SCAN_TEST("random lists agree with the reference", "") {
  for (int seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    checked_scan(backend, random_batch(seed));
  }
}

SCAN_TEST("the same input gives the same bits whatever was scanned in between", "") {
  Batch batch = random_batch(1000);
  for (const DType dtype : kDTypes) batch.add(dtype, normal_values(1'500'001, 1, 0.01), 1);
  const ScanResult first = scan(backend, batch.memory(), batch.inputs());
  for (int seed = 0; seed < 10; ++seed) {
    const Batch other = random_batch(seed);
    CHECK_FALSE(same_bits(scan(backend, other.memory(), other.inputs()), first));
    CHECK(same_bits(scan(backend, batch.memory(), batch.inputs()), first));
  }
}

}  // namespace
}  // namespace monitor::test
