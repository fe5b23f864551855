// Writes one run's file. There is one writer for a file, used from one thread.
#pragma once

#include <filesystem>
#include <memory>

#include "daemon/history/buckets.hpp"
#include "daemon/history/head.hpp"
#include "daemon/history/retention.hpp"
#include "daemon/history/tree.hpp"

namespace monitor::history {

class Writer {
 public:
  // Creates the file for `head`, or takes up the run that the file already holds.
  Writer(const std::filesystem::path& file, const Head& head, std::uint64_t detail_bytes);
  ~Writer();
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  // Makes this file a later attempt of another run.
  void resume(const std::string& run_id, std::int32_t attempt);

  // These only fill memory. An alert belongs to the step that was added last.
  void add(const model::StepRecord& record, const model::StepSummary& step);
  void add(const model::Alert& alert);
  void add(const model::ScaleDecision& decision);
  void add(const model::RunEnd& end);

  // The config in force and what its rules remember, to be stored with the steps that were added so far.
  void keep_rules(std::string config, std::string state) {
    rules_.emplace(std::move(config), std::move(state));
  }

  // Stores a step as retention would leave it: its totals and its tensors' extremes, but no detail.
  void add_thinned(const model::StepRecord& record, const model::StepSummary& step);

  // One transaction. When it throws, nothing was stored and nothing is forgotten.
  void commit(std::int64_t now_ns);

  [[nodiscard]] const query::RunRow& row() const { return head_.run; }
  [[nodiscard]] bool has_news() const { return has_new_steps_ || !alerts_.empty() || !decisions_.empty(); }
  [[nodiscard]] std::int64_t committed_ns() const { return head_.heartbeat_ns; }

 private:
  struct Block {
    std::uint64_t first_sequence = 0;
    std::uint64_t last_sequence = 0;
    std::int64_t min_step = 0;
    std::int64_t max_step = 0;
    std::string bytes;

    [[nodiscard]] Block compressed() const;
  };

  // The open block is stored again, longer, at each commit, so small commits still end in large blocks.
  struct BlockQueue {
    Block open;               // not compressed
    std::vector<Block> full;  // compressed, and not yet stored

    void note_entry(std::uint64_t sequence, std::int64_t min_step, std::int64_t max_step,
                    std::size_t full_bytes);
  };

  void store(const char* table, const Block& block);
  void store_steps();
  void store_details(DetailRetention& retention);
  void store_tree(TreeRetention& retention);
  void store_buckets();
  void store_events();

  std::unique_ptr<Database> database_;
  Head head_;
  DetailRetention detail_retention_;
  TreeRetention tree_retention_;
  bool has_new_steps_ = false;
  std::uint64_t sequence_ = 0;
  BlockQueue steps_;
  BlockQueue details_;
  TreeWriter tree_;
  Buckets buckets_{kStoredShifts.front()};
  std::vector<std::pair<std::uint64_t, model::Alert>> alerts_;
  std::vector<model::ScaleDecision> decisions_;
  std::optional<std::pair<std::string, std::string>> rules_;
};

}  // namespace monitor::history
