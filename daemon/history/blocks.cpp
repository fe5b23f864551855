#include "daemon/history/blocks.hpp"

#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "daemon/history/bytes.hpp"
#include "libmonitor/model/bounds.hpp"

namespace monitor::history {

// The layouts. A new field goes at the end of its list, and none is ever moved, changed or taken out.

void fields(auto& io, Is<kernels::Totals> auto& t) {
  io(t.tensor_count, t.non_finite_count, t.squares.sum, t.squares.unit, t.bad_tensor_count,
     t.first_bad_tensor, t.first_bad_count, t.first_bad_index);
}

void fields(auto& io, Is<model::Scalar> auto& s) { io(s.name, s.value); }

void fields(auto& io, Is<model::StepMarks> auto& m) { io(m.loss_inferred, m.spiked, m.gave_up); }

void fields(auto& io, Is<model::DamagedSlice> auto& s) { io(s.index, s.share); }

void fields(auto& io, Is<model::DamagedAxis> auto& a) {
  io(a.axis, a.length, a.width, a.affected, a.first, a.last, a.worst);
}

void fields(auto& io, Is<model::Damage> auto& d) { io(d.tensor, d.shape, d.non_finite_count, d.axes); }

void fields(auto& io, Is<model::RankShare> auto& s) { io(s.owned, s.held_non_finite, s.is_local); }

void fields(auto& io, Is<model::Spot> auto& s) { io(s.tensor, s.coordinates); }

void fields(auto& io, Is<model::Outlier> auto& o) { io(o.rank, o.factor); }

void fields(auto& io, Is<model::Mismatch> auto& m) { io(m.ranks, m.tensor, m.tensor_count); }

void fields(auto& io, Is<model::Coverage> auto& c) {
  io(c.world_size, c.rank_count, c.missing, c.damaged, c.is_origin, c.spot, c.outlier, c.mismatch);
}

void fields(auto& io, Is<model::StepSummary> auto& s) {
  io(s.sequence, s.gap_before, s.step, s.time_ns, s.placement, s.has_detail, s.loss, s.scale_before,
     s.scale_after, s.skipped, s.marks, s.clean_steps, s.totals, s.bad_tensor, s.bad_coordinates, s.scalars);
  io(s.damage, s.bad_steps, s.clean_scale, s.largest_gradient, s.ranks.share, s.ranks.coverage);
}

void fields(auto& io, Is<model::TensorInfo> auto& t) {
  io(t.name, t.dtype, t.kind, t.absent, t.shape, t.global_shape, t.shard_offset, t.is_replica, t.is_presumed);
}

void fields(auto& io, Is<kernels::Partial> auto& p) {
  io(p.count, p.nan_count, p.pos_inf_count, p.neg_inf_count, p.zero_count, p.subnormal_count,
     p.first_non_finite, p.argmin, p.argmax, p.min, p.max, p.l1_norm);
  auto& sums = p.moments.sums;
  io(sums.origin, sums.count, sums.s1, sums.s2, sums.s3, sums.s4, p.moments.unit);
}

void fields(auto& io, Is<model::Schema> auto& s) { io(s.tensors, s.scalar_names); }

// Its bins are stored apart.
void fields(auto& io, Is<model::TensorResult> auto& r) { io(r.partial); }

void fields(auto& io, Is<query::Extent> auto& e) { io(e.min, e.max); }

void fields(auto& io, Is<query::Bucket> auto& b) {
  io(b.first_step, b.last_step, b.steps, b.loss, b.grad_norm, b.loss_scale, b.non_finite_steps,
     b.non_finite_loss_steps, b.skipped_steps, b.absent_steps, b.gap_steps, b.incomplete_steps);
}

void fields(auto& io, Is<ScalarExtent> auto& s) { io(s.name, s.finite, s.non_finite); }

void fields(auto& io, Is<StepBucket> auto& b) { io(b.totals, b.scalars); }

namespace {

using kernels::BinCount;

constexpr int kCompressionLevel = 1;
constexpr std::uint64_t kMaxBlockBytes = std::uint64_t{4} << 30;  // more than the largest step
constexpr std::size_t kUsualSteps = 1024;                         // no fewer than a block of summaries holds
constexpr std::size_t kPlanes = 8;
constexpr int kCountShift = 16;

std::size_t checked(std::size_t result) {
  if (ZSTD_isError(result) != 0) throw std::runtime_error(ZSTD_getErrorName(result));
  return result;
}

// The checksum does not cover the size in the header, so memory is taken only as the content needs it.
std::string decompress(std::string_view block) {
  constexpr std::size_t kUsualBytes = std::size_t{4} << 20;
  constexpr std::size_t kBestRatio = ZSTD_BLOCKSIZE_MAX / 4;  // a run of one byte takes 4 to write
  const auto size = ZSTD_getFrameContentSize(block.data(), block.size());
  if (size > std::min(kMaxBlockBytes, kBestRatio * block.size()))
    throw std::runtime_error("a block has no valid header");
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  for (std::size_t room = kUsualBytes + 16 * block.size();; room *= 8) {
    std::string entries(std::min<std::size_t>(size, room), '\0');
    const std::size_t result =
        ZSTD_decompressDCtx(context.get(), entries.data(), entries.size(), block.data(), block.size());
    if (room < size && ZSTD_getErrorCode(result) == ZSTD_error_dstSize_tooSmall) continue;
    checked(result);
    return entries;
  }
}

// A step's bins are words of count and distance from the bin before, stored as planes: every word's lowest
// byte, then every word's next. Most planes are then constant, and cost neither time nor space.
void add_bins(std::string& entries, const std::vector<model::TensorResult>& results) {
  std::size_t words = 0;
  for (const model::TensorResult& result : results) {
    std::optional<std::uint16_t> length;
    if (result.bins) length = static_cast<std::uint16_t>(result.bins->size());
    Encoder{entries}(length);
    words += length.value_or(0);
  }
  std::vector<std::uint64_t> packed;
  packed.reserve(words);
  std::uint64_t used_bits = 0;
  for (const model::TensorResult& result : results) {
    if (!result.bins) continue;
    std::uint32_t previous = 0;
    for (const BinCount entry : *result.bins) {
      packed.push_back(entry.count() << kCountShift | static_cast<std::uint16_t>(entry.bin() - previous));
      used_bits |= packed.back();
      previous = entry.bin();
    }
  }
  const auto planes = static_cast<std::uint8_t>((std::bit_width(used_bits) + 7) / 8);
  Encoder{entries}(planes);
  entries.resize(entries.size() + planes * packed.size());
  char* out = entries.data() + entries.size() - planes * packed.size();
  for (int plane = 0; plane < planes; ++plane) {
    for (const std::uint64_t word : packed) *out++ = static_cast<char>(word >> (8 * plane));
  }
}

// `first` is the tensor's first byte in the lowest plane. A fixed number of planes makes it three times as
// fast.
template <std::size_t kUsed>
void join_planes(const char* first, std::size_t plane_bytes, std::span<BinCount> bins) {
  std::uint32_t bin = 0;
  for (std::size_t index = 0; index < bins.size(); ++index) {
    std::uint64_t word = 0;
    for (std::size_t plane = 0; plane != kUsed; ++plane) {
      word |= std::uint64_t{static_cast<unsigned char>(first[plane * plane_bytes + index])} << (8 * plane);
    }
    bin += static_cast<std::uint16_t>(word);
    bins[index] = BinCount::of(bin % kernels::kBins, word >> kCountShift);
  }
}

constexpr auto kJoiners = []<std::size_t... kUsed>(std::index_sequence<kUsed...>) {
  return std::array{&join_planes<kUsed>...};
}(std::make_index_sequence<kPlanes + 1>());

void read_bins(Decoder in, std::vector<model::TensorResult>& results) {
  std::vector<std::optional<std::uint16_t>> lengths(results.size());
  std::size_t words = 0;
  for (auto& length : lengths) {
    in(length);
    words += length.value_or(0);
  }
  const std::size_t used = in.next<std::uint8_t>();
  if (used > kPlanes || (used == 0 && words > 0)) throw std::runtime_error("a step's bins are damaged");
  const char* first = in.take(used * words).data();
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    const auto& length = lengths[i];
    if (!length) continue;
    kJoiners.at(used)(first, words, results[i].bins.emplace(*length));
    first += *length;
  }
}

// Equal bytes give the same object for as long as anyone holds it. That spares decoding it at every step, and
// those who follow a run know an unchanged schema by its address.
std::shared_ptr<const model::Schema> shared_schema(std::string_view bytes) {
  struct Known {
    std::string bytes;
    model::Schema schema;
  };
  static std::mutex mutex;
  static std::unordered_map<std::size_t, std::weak_ptr<const Known>> by_hash;
  const std::size_t hash = std::hash<std::string_view>()(bytes);
  std::unique_lock lock(mutex);
  const auto found = by_hash.find(hash);
  std::shared_ptr<const Known> known = found == by_hash.end() ? nullptr : found->second.lock();
  lock.unlock();
  if (!known || known->bytes != bytes) {
    Known decoded{std::string(bytes)};
    Decoder in(bytes);
    fields(in, decoded.schema);
    for (const model::TensorInfo& tensor : decoded.schema.tensors) {
      if (!is_valid(tensor)) throw std::runtime_error("a tensor's description is damaged");
    }
    known = std::make_shared<const Known>(std::move(decoded));
    lock.lock();
    std::erase_if(by_hash, [](const auto& entry) { return entry.second.expired(); });
    by_hash[hash] = known;
  }
  return {known, &known->schema};
}

// Gives the record all but its schema and detail.
void restore(model::StepRecord& record, const model::StepSummary& step) {
  record.sequence = step.sequence;
  record.step = step.step;
  record.time_ns = step.time_ns;
  record.placement = step.placement;
  record.loss = step.loss;
  record.scale_before = step.scale_before;
  record.scale_after = step.scale_after;
  record.skipped = step.skipped;
  record.marks = step.marks;
  record.totals = step.totals;
  record.ranks = step.ranks;
  record.damage = step.damage;
  record.scalars.reserve(step.scalars.size());
  for (const model::Scalar& scalar : step.scalars) record.scalars.push_back(scalar.value);
}

}  // namespace

std::string compress(std::string_view entries) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  checked(ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, kCompressionLevel));
  checked(ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1));
  std::string block(ZSTD_compressBound(entries.size()), '\0');
  block.resize(
      checked(ZSTD_compress2(context.get(), block.data(), block.size(), entries.data(), entries.size())));
  return block;
}

void add_summary(std::string& entries, const model::StepSummary& step) { Encoder{entries}(step); }

void add_detail(std::string& entries, const model::StepRecord& record) {
  Encoder out(entries);
  out(record.sequence);
  out.framed([&] { out(record.schema, record.tensors); });  // what the summary does not hold
  out.framed([&] { add_bins(entries, record.tensors); });
}

std::vector<model::StepSummary> read_summaries(std::string_view block) {
  const std::string entries = decompress(block);
  std::vector<model::StepSummary> steps;
  std::size_t count = 0;
  for (Decoder in(entries); !in.at_end() && count < kUsualSteps; ++count) in.frame();
  steps.reserve(count);
  for (Decoder in(entries); !in.at_end();) {
    in(steps.emplace_back());
    if (!is_valid(steps.back())) throw std::runtime_error("a step's totals are damaged");
  }
  return steps;
}

DetailBlock::DetailBlock(std::string_view block) : entries_(decompress(block)) {}

model::StepRecord DetailBlock::read(const model::StepSummary& step, bool histograms) {
  Decoder in(std::string_view(entries_).substr(next_));
  while (in.next<std::uint64_t>() != step.sequence) {
    in.frame();
    in.frame();
  }
  Decoder detail(in.frame());
  model::StepRecord record{.schema = shared_schema(detail.frame())};
  detail(record.tensors);
  if (record.schema->tensors.size() != record.tensors.size()) {
    throw std::runtime_error("a step's detail is damaged");
  }
  const std::string_view bins = in.frame();
  next_ = bins.data() + bins.size() - entries_.data();
  if (histograms) read_bins(Decoder(bins), record.tensors);
  restore(record, step);
  return record;
}

model::StepRecord record_without_detail(const model::StepSummary& step,
                                        std::shared_ptr<const model::Schema>& known) {
  if (!known || !std::ranges::equal(known->scalar_names, step.scalars, {}, {}, &model::Scalar::name)) {
    model::Schema schema;
    for (const model::Scalar& scalar : step.scalars) schema.scalar_names.push_back(scalar.name);
    known = std::make_shared<const model::Schema>(std::move(schema));
  }
  model::StepRecord record{.schema = known};
  restore(record, step);
  return record;
}

std::string encode_bucket(const StepBucket& bucket) {
  std::string bytes;
  Encoder{bytes}(bucket);
  return bytes;
}

StepBucket decode_bucket(std::string_view bytes) { return Decoder(bytes).next<StepBucket>(); }

}  // namespace monitor::history
