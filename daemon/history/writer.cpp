#include "daemon/history/writer.hpp"

#include <fcntl.h>

#include "daemon/history/blocks.hpp"
#include "daemon/history/database.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/os/descriptor.hpp"
#include "libmonitor/query/json.hpp"

namespace monitor::history {
namespace {

// Before compression. Large enough to compress well, small enough to rewrite at every commit.
constexpr std::size_t kStepBlockBytes = std::size_t{64} << 10;
constexpr std::size_t kDetailBlockBytes = std::size_t{256} << 10;

// SQLite would leave the mode to the umask. An existing file is not opened here, since closing any
// descriptor of it would drop the locks of this process's readers.
void create_private(const std::filesystem::path& file) {
  const os::Descriptor created(
      ::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!created && errno != EEXIST) os::throw_errno("cannot create " + file.string());
}

}  // namespace

Writer::Writer(const std::filesystem::path& file, const Head& head, std::uint64_t detail_bytes) {
  create_private(file);
  database_ = std::make_unique<Database>(file);
  database_->exec("PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA synchronous = NORMAL");
  SQLite::Transaction transaction(*database_, SQLite::TransactionBehavior::IMMEDIATE);
  const bool is_new = database_->version() == 0;
  database_->upgrade();
  if (is_new) database_->create(head);
  head_ = is_new ? head : database_->read_head().value_or(head);
  sequence_ = head_.run.steps + head_.run.gap_steps;
  head_.run.state = query::RunState::running;
  head_.run.ending.reset();
  head_.run.error.reset();
  head_.heartbeat_ns = head.heartbeat_ns;
  database_->update_head(head_);
  detail_retention_ = DetailRetention(*database_, detail_bytes);
  tree_retention_ = TreeRetention(*database_, detail_bytes);
  tree_ = TreeWriter(*database_);
  transaction.commit();
}

Writer::~Writer() = default;

void Writer::BlockQueue::note_entry(std::uint64_t sequence, std::int64_t min_step, std::int64_t max_step,
                                    std::size_t full_bytes) {
  const bool is_first = open.first_sequence == 0;
  if (is_first) open.first_sequence = sequence;
  open.last_sequence = sequence;
  open.min_step = is_first ? min_step : std::min(open.min_step, min_step);
  open.max_step = is_first ? max_step : std::max(open.max_step, max_step);
  if (open.bytes.size() < full_bytes) return;
  full.push_back(open.compressed());
  open.first_sequence = 0;
  open.bytes.clear();
}

Writer::Block Writer::Block::compressed() const {
  return {first_sequence, last_sequence, min_step, max_step, compress(bytes)};
}

void Writer::resume(const std::string& run_id, std::int32_t attempt) {
  head_.resumes = run_id;
  head_.run.attempt = attempt;
}

void Writer::add(const model::StepRecord& record, const model::StepSummary& step) {
  add_thinned(record, step);
  if (!step.has_detail) return;
  add_detail(details_.open.bytes, record);
  details_.note_entry(step.sequence, step.step, step.step, kDetailBlockBytes);
}

void Writer::add_thinned(const model::StepRecord& record, const model::StepSummary& step) {
  add_summary(steps_.open.bytes, step);
  steps_.note_entry(step.sequence, gap_step_of(step), step.step, kStepBlockBytes);
  if (step.has_detail) tree_.add(record);
  buckets_.add(step);

  query::RunRow& run = head_.run;
  if (const auto& share = step.ranks.share) {
    run.device = share->device;
    run.is_before_reduce = share->is_local;
  }
  ++run.steps;
  run.gap_steps += step.gap_before;
  run.first_step = std::min(run.first_step.value_or(step.step), step.step);
  run.last_step = std::max(run.last_step.value_or(step.step), step.step);
  sequence_ = step.sequence;
  has_new_steps_ = true;
}

void Writer::add(const model::Alert& alert) {
  alerts_.emplace_back(sequence_, alert);
  if (alert.severity == model::Severity::warning) ++head_.run.warnings;
  if (alert.severity == model::Severity::critical) ++head_.run.criticals;
}

void Writer::add(const model::ScaleDecision& decision) { decisions_.push_back(decision); }

void Writer::add(const model::RunEnd& end) {
  head_.run.state = end.ending == model::Ending::finished ? query::RunState::finished : query::RunState::died;
  head_.run.ending = end.ending;
  head_.run.error = end.error;
}

void Writer::commit(std::int64_t now_ns) {
  Head head = head_;
  DetailRetention detail_retention = detail_retention_;
  TreeRetention tree_retention = tree_retention_;
  head.heartbeat_ns = now_ns;
  SQLite::Transaction transaction(*database_, SQLite::TransactionBehavior::IMMEDIATE);
  store_events();  // first, since retention looks at the alerts
  if (has_new_steps_) {
    head.run.updated_ns = now_ns;
    store_steps();
    store_details(detail_retention);
    store_tree(tree_retention);
    store_buckets();
  }
  database_->update_head(head);
  transaction.commit();

  head_ = std::move(head);
  detail_retention_ = detail_retention;
  tree_retention_ = std::move(tree_retention);
  has_new_steps_ = false;
  tree_.note_committed();
  steps_.full.clear();
  details_.full.clear();
  buckets_ = Buckets(kStoredShifts.front());
  alerts_.clear();
  decisions_.clear();
  rules_.reset();
}

void Writer::store(const char* table, const Block& block) {
  database_->change(formatted("REPLACE INTO {} VALUES (?, ?, ?, ?, ?)", table), block.first_sequence,
                    block.last_sequence, block.min_step, block.max_step, Blob{block.bytes});
}

void Writer::store_steps() {
  for (const Block& block : steps_.full) store("steps", block);
  if (!steps_.open.bytes.empty()) store("steps", steps_.open.compressed());
}

void Writer::store_details(DetailRetention& retention) {
  const auto store_detail = [&](const Block& block) {
    store("details", block);
    database_->change(
        "INSERT INTO retention (first_sequence, last_sequence, bytes) VALUES (?1, ?2, ?3) "
        "ON CONFLICT DO UPDATE SET last_sequence = ?2, bytes = ?3",
        block.first_sequence, block.last_sequence, block.bytes.size());
  };
  for (const Block& block : details_.full) {
    store_detail(block);
    retention.admit(*database_, block.bytes.size());
  }
  if (!details_.open.bytes.empty()) store_detail(details_.open.compressed());
}

void Writer::store_tree(TreeRetention& retention) {
  for (const auto& [level, bytes] : tree_.store(*database_)) retention.admit(level, bytes);
  retention.make_room(*database_);
}

void Writer::store_buckets() {
  Statement stored(*database_, "SELECT data FROM buckets WHERE shift = ? AND cell = ?");
  for (const int shift : kStoredShifts) {
    Buckets level(shift);
    for (const auto& [cell, bucket] : buckets_.cells()) level.add(bucket);
    for (auto [cell, bucket] : level.cells()) {
      if (stored.with(shift, cell).executeStep()) bucket.take(decode_bucket(stored.blob(0)));
      database_->change("REPLACE INTO buckets VALUES (?, ?, ?)", shift, cell, Blob{encode_bucket(bucket)});
    }
  }
}

void Writer::store_events() {
  if (rules_) {
    database_->change("UPDATE run SET config = ?1 WHERE config != ?1", rules_->first);
    database_->change("REPLACE INTO rule_state VALUES (0, ?)", Blob{rules_->second});
  }
  for (const auto& [sequence, alert] : alerts_) {
    database_->change("INSERT INTO alerts VALUES (?, ?, ?)", sequence, alert.severity, query::to_json(alert));
  }
  for (const model::ScaleDecision& decision : decisions_) {
    database_->change("INSERT INTO decisions VALUES (?)", query::to_json(decision));
  }
}

}  // namespace monitor::history
