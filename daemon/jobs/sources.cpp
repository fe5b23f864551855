#include "daemon/jobs/sources.hpp"

#include <algorithm>
#include <bit>

#include "daemon/history/blocks.hpp"
#include "daemon/history/bytes.hpp"
#include "daemon/history/to_rows.hpp"
#include "kernels/cpu/parallel.hpp"
#include "libmonitor/query/client.hpp"
#include "libmonitor/query/json.hpp"

namespace monitor::history {

void fields(auto& io, Is<WholeSteps> auto& b) { io(b.min_step, b.max_step, b.bytes); }

}  // namespace monitor::history

namespace monitor::daemon {
namespace {

using std::to_string;

query::Client client_of(const std::string& peer) { return query::Client(std::filesystem::path(peer)); }

std::string name_of_file(const Member& member) { return std::string(kFilePrefix) + member.row.id; }

std::size_t bytes_of(const model::RankStep& step) {
  std::size_t bytes =
      sizeof(step) + step.record.tensors.size() * (sizeof(model::TensorInfo) + sizeof(model::TensorResult));
  for (const model::TensorResult& tensor : step.record.tensors) {
    if (tensor.bins) bytes += tensor.bins->size() * sizeof(kernels::BinCount);
  }
  return bytes;
}

Batch decode(std::string_view bytes) {
  history::Decoder in(bytes);
  Batch batch{.config = in.next<std::string>(), .earlier_scale = in.next<std::optional<double>>()};
  batch.alerts = query::Json<std::vector<model::Alert>>::read(in.frame());
  std::vector<model::StepSummary> steps = history::read_summaries(in.frame());
  history::DetailBlock details(in.frame());
  in(batch.blocks);
  for (model::StepSummary& step : steps) {
    model::StepRecord record = step.has_detail ? details.read(step, true) : model::StepRecord();
    batch.steps.push_back({0, std::move(step), std::move(record)});
  }
  return batch;
}

Batch fetch_batch(const Member& member, const BatchQuery& query) {
  return decode(client_of(member.peer)
                    .fetch("GET", "/v1/batch",
                           {{"file", member.row.id},
                            {"after", to_string(query.after)},
                            {"skip", to_string(query.skipped_alerts)},
                            {"bytes", to_string(query.bytes)},
                            {"from", to_string(query.detailed.from)},
                            {"to", to_string(query.detailed.to)},
                            {"only", to_string(query.only_detailed ? 1 : 0)},
                            {"blocks", to_string(query.lists_blocks ? 1 : 0)}}));
}

Batch load_batch(const std::filesystem::path& file, const BatchQuery& query) {
  if (!std::filesystem::exists(file)) throw NoSuchRun("there is no file " + file.string());
  const history::Reader reader(file);
  const auto& head = reader.head();
  if (!head) return {};
  Batch batch{.alerts = reader.alerts(query.skipped_alerts)};
  if (query.lists_blocks) batch.blocks = reader.whole_steps(query.after);
  if (query.bytes == 0) {
    batch.config = head->config;
    for (const model::ScaleDecision& first : reader.decisions(0)) {
      if (first.decision == model::Decision::reset) batch.earlier_scale = first.scale_before;
    }
    return batch;
  }
  const std::uint64_t last = head->run.steps + head->run.gap_steps;
  batch.steps.reserve(std::min(last - std::min(last, query.after),
                               query.only_detailed ? 1 : query.bytes / sizeof(model::RankStep) + 1));
  std::size_t bytes = 0;
  const history::RecordsQuery records{.range = query.only_detailed ? query.detailed : query::StepRange(),
                                      .after = query.after,
                                      .detailed = query.detailed};
  reader.for_each_step(records, [&](history::StoredStep& stored) {
    const model::RankStep& step =
        batch.steps.emplace_back(0, std::move(stored.summary), std::move(stored.record));
    bytes += bytes_of(step);
    return bytes < query.bytes && (query.only_detailed || step.step.step < query.detailed.to);
  });
  return batch;
}

query::Series series_of(Runs& runs, const Member& member, query::StepRange range, std::uint64_t buckets) {
  if (member.peer.empty()) return history::Reader(runs.file_of(member.row.id)).series(range, buckets);
  return client_of(member.peer).series(name_of_file(member), range, buckets);
}

void widen(std::vector<query::Bucket>& buckets, std::uint64_t width) {
  history::Buckets wider(std::countr_zero(width));
  for (const query::Bucket& bucket : buckets) wider.add(history::StepBucket{bucket});
  buckets.clear();
  for (const auto& [cell, bucket] : wider.cells()) buckets.push_back(bucket.totals);
}

}  // namespace

std::vector<Member> list_files(Runs& runs, const std::vector<std::string>& peers) {
  std::vector<Member> members;
  const auto add = [&](std::vector<query::FileRow> files, const std::string& peer) {
    for (query::FileRow& file : files) members.push_back({std::move(file), peer});
  };
  if (peers.empty()) add(runs.files(), "");
  std::size_t failures = 0;
  for (const std::string& peer : peers) {
    try {
      add(query::Json<std::vector<query::FileRow>>::read(client_of(peer).fetch("GET", "/v1/files", {})),
          peer);
    } catch (const query::Unreachable&) {
      if (++failures == peers.size()) throw;
    }
  }
  return members;
}

Batch read_batch(Runs& runs, const Member& member, const BatchQuery& query) {
  Batch batch =
      member.peer.empty() ? load_batch(runs.file_of(member.row.id), query) : fetch_batch(member, query);
  for (model::RankStep& step : batch.steps) step.rank = member.row.rank;
  return batch;
}

std::vector<Batch> read_batches(Runs& runs, std::span<const std::pair<const Member*, BatchQuery>> wanted,
                                int threads) {
  std::vector<Batch> batches(wanted.size());
  kernels::cpu::parallel_for(wanted.size(), kernels::cpu::thread_count(threads),
                             [&](std::size_t place, std::size_t) {
                               batches[place] = read_batch(runs, *wanted[place].first, wanted[place].second);
                             });
  return batches;
}

std::optional<query::StepTensors> merge_tensors(Runs& runs, const Launch& launch, std::int64_t step,
                                                const query::TensorsQuery& query) {
  const BatchQuery one{.bytes = kMostBatchBytes, .detailed = {step, step}, .only_detailed = true};
  const auto lacks_detail = [](const Batch& batch) {
    return !batch.steps.empty() && !batch.steps.back().step.has_detail;
  };
  if (lacks_detail(read_batch(runs, launch.front(), one))) return std::nullopt;  // spares reading the others
  std::vector<std::pair<const Member*, BatchQuery>> wanted;
  wanted.reserve(launch.size());
  for (const Member& member : launch) wanted.emplace_back(&member, one);
  std::vector<model::RankStep> parts;
  for (Batch& batch : read_batches(runs, wanted, 0)) {
    if (lacks_detail(batch)) return std::nullopt;
    if (!batch.steps.empty()) parts.push_back(std::move(batch.steps.back()));
  }
  if (parts.empty()) return std::nullopt;
  return history::tensors_of(model::Merger(launch.front().row.world_size).merge(parts), query,
                             row_of(launch).attempt);
}

std::string encode(const Batch& batch) {
  std::string summaries;
  std::string details;
  for (const model::RankStep& step : batch.steps) {
    history::add_summary(summaries, step.step);
    if (step.step.has_detail) history::add_detail(details, step.record);
  }
  std::string bytes;
  history::Encoder{bytes}(batch.config, batch.earlier_scale, query::to_json(batch.alerts),
                          history::compress(summaries), history::compress(details), batch.blocks);
  return bytes;
}

query::RankSeries read_ranks(Runs& runs, const Launch& launch, query::StepRange range,
                             std::uint64_t buckets) {
  range.attempt.reset();
  const std::int32_t world_size = launch.front().row.world_size;
  query::RankSeries answer;
  for (std::int32_t rank = 0; rank < std::max(world_size, 1); ++rank) answer.ranks.push_back({.rank = rank});
  for (const Member& member : launch) {
    const query::RunRow& row = member.row;
    query::Series series = series_of(runs, member, range, buckets);
    answer.width = std::max(answer.width, series.width);
    answer.ranks.at(world_size > 1 ? row.rank : 0) = {
        row.rank,      row.state,      row.ending,           row.id,
        row.host,      row.pid,        row.device,           row.steps,
        row.last_step, row.updated_ns, row.is_before_reduce, std::move(series.buckets)};
  }
  for (query::RankRow& rank : answer.ranks) widen(rank.buckets, answer.width);
  return answer;
}

}  // namespace monitor::daemon
