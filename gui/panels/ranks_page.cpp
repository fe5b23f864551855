#include "gui/panels/ranks_page.hpp"

#include <algorithm>
#include <array>

#include "kernels/core/formatted.hpp"

namespace monitor::gui {
namespace {

constexpr std::uint64_t kMostCells = 1 << 16;
constexpr std::size_t kMostListed = 8;

std::string ranks_text(const std::vector<std::int32_t>& ranks) {
  std::string words = ranks.size() == 1 ? "rank" : "ranks";
  for (std::size_t i = 0; i < std::min(ranks.size(), kMostListed); ++i)
    words += formatted("{} {}", i > 0 ? "," : "", ranks[i]);
  return ranks.size() > kMostListed ? formatted("{} and {} more", words, ranks.size() - kMostListed) : words;
}

// What the selected step says about its ranks.
void draw_findings(const model::Coverage& step) {
  if (!step.missing.empty()) wrapped("Incomplete: no record of " + ranks_text(step.missing), ink.warning);
  if (!step.damaged.empty()) {
    const std::string spot = step.spot ? formatted(", first in {} at {}", printable(step.spot->tensor),
                                                   model::bracketed(step.spot->coordinates))
                                       : "";
    wrapped(formatted("Non-finite values {} {}{}", step.is_origin ? "began on" : "are on",
                      ranks_text(step.damaged), spot),
            ink.critical);
  }
  if (step.mismatch) {
    wrapped(formatted("Replicas differ on {}, first in {}", ranks_text(step.mismatch->ranks),
                      printable(step.mismatch->tensor)),
            ink.critical);
  }
}

void draw_figure(const query::Bucket* bucket, Metric metric) {
  ImGui::TableNextColumn();
  if (bucket == nullptr) return text(metric == Metric::loss ? "no record" : "", ink.warning);
  if (non_finite_steps(*bucket, metric) > 0) return text("non-finite", ink.critical);
  const auto& extent = extent_of(*bucket, metric);
  text(brief(extent ? std::optional(extent->max) : std::nullopt));
}

void draw_rank(const query::RankRow& rank, const query::RankRow* at_step,
               std::optional<std::int64_t> last_step) {
  ImGui::TableNextColumn();
  if (!rank.state) return text("not seen", ink.warning);
  const query::RunRow as_run{.state = *rank.state, .ending = rank.ending};
  text(state_text(as_run), mark_of(as_run).color);
  for (const Metric metric : {Metric::loss, Metric::grad_norm}) {
    if (at_step == nullptr) ImGui::TableNextColumn();
    if (at_step != nullptr)
      draw_figure(at_step->buckets.empty() ? nullptr : &at_step->buckets.front(), metric);
  }
  ImGui::TableNextColumn();
  text(rank.last_step ? std::to_string(*rank.last_step) : brief(std::nullopt),
       rank.last_step < last_step ? ink.warning : ink.text);
  ImGui::TableNextColumn();
  name(formatted("{}, process {}, {}", rank.host, rank.pid, rank.device), ink.dim);
}

}  // namespace

void RanksPage::draw_map(Frame& frame, const Ranks* ranks) {
  Box box = Box::remaining();
  Box tools = box.cut_top(ImGui::GetFrameHeight(), em(0.35F));
  const bool is_local =
      ranks != nullptr && std::ranges::any_of(ranks->rows, &query::RankRow::is_before_reduce);
  const char* norm = is_local ? "norm before all-reduce" : "gradient norm";
  either(norm, "loss", shows_loss_, "Each rank's own figure (M)");
  if (pressed(ImGuiKey_M)) shows_loss_ = !shows_loss_;
  ImGui::SameLine();
  either("absolute", "against all ranks", frame.layout.relative, "What a rank's colour stands for (B)");
  if (pressed(ImGuiKey_B)) frame.layout.relative = !frame.layout.relative;
  tools.left = ImGui::GetItemRectMax().x + em(1.5F);

  HeatMap::Subject subject{ranks != nullptr ? &ranks->heat : nullptr, ranks_.serial(), excuse(ranks_),
                           shows_loss_ ? "loss" : norm};
  if (ranks != nullptr && selected_ && *selected_ < ranks->rows.size())
    subject.selected = {ranks->heat.grid.tensors[*selected_].name};
  if (const auto row = map_.draw(frame, subject, tools, box)) selected_ = row;
}

void RanksPage::draw_table(Frame& frame, const Ranks& ranks) {
  const query::RankSeries* at_step = nullptr;
  if (const auto& row = frame.snapshot.step) {
    at_step = frame.ask(at_step_, "", std::to_string(row->step),
                        [step = row->step](const query::Client& client, const std::string& run) {
                          return client.ranks(run, {step, step}, 2);
                        });
    if (row->ranks) draw_findings(*row->ranks);
  }
  constexpr auto kColumns = std::to_array<std::pair<const char*, float>>(
      {{"rank", 5}, {"state", 14}, {"loss", 11}, {"gradient norm", 14}, {"last step", 10}, {"where", 0}});
  if (!ImGui::BeginTable("ranks", kColumns.size(),
                         ImGuiTableFlags_RowBg | ImGuiTableFlags_ScrollY | ImGuiTableFlags_PadOuterX))
    return;
  ImGui::TableSetupScrollFreeze(0, 1);
  for (const auto& [label, characters] : kColumns) {
    ImGui::TableSetupColumn(
        label, characters > 0 ? ImGuiTableColumnFlags_WidthFixed : ImGuiTableColumnFlags_WidthStretch,
        characters * character_width());
  }
  table_headings();
  if (selected_ && std::exchange(scrolled_to_, selected_) != selected_)
    ImGui::SetScrollY(table_row_height() * *selected_);
  ImGuiListClipper clipper;
  clipper.Begin(static_cast<int>(ranks.rows.size()));
  while (clipper.Step()) {
    for (int i = clipper.DisplayStart; i < clipper.DisplayEnd; ++i) {
      if (table_row(i, selected_ == static_cast<std::size_t>(i))) scrolled_to_ = selected_ = i;
      ImGui::SameLine(0, 0);
      text(std::to_string(ranks.rows[i].rank));
      const bool is_known = at_step != nullptr && i < std::ssize(at_step->ranks);
      draw_rank(ranks.rows[i], is_known ? &at_step->ranks[i] : nullptr, frame.snapshot.run->last_step);
    }
  }
  ImGui::EndTable();
}

void RanksPage::draw(Frame& frame, Box box) {
  const Metric metric = shows_loss_ ? Metric::loss : Metric::grad_norm;
  const bool relative = frame.layout.relative;
  const auto columns =
      std::min(std::max<std::uint64_t>(kMostCells / std::max(frame.snapshot.run->world_size, 1), 16),
               columns_for(box.width() * 0.8F));
  const Ranks* ranks =
      frame.ask(ranks_, formatted("{} {}", shows_loss_, relative), frame.framing(columns),
                [=, range = frame.range()](const query::Client& client, const std::string& run) {
                  query::RankSeries series = client.ranks(run, range, columns);
                  Heat heat = heat_of(series, metric, relative);
                  for (query::RankRow& rank : series.ranks) rank.buckets = {};
                  return Ranks{std::move(series.ranks), std::move(heat)};
                });
  {
    const Card card("rank map", split_top("ranks top", box, frame.layout.ranks_top));
    draw_map(frame, ranks);
  }
  const Card card("ranks", box);
  const query::RunRow& run = *frame.snapshot.run;
  title("Ranks", run.world_size > 1 ? formatted("{} of {} seen", run.rank_count, run.world_size)
                                    : "this run is one process");
  if (ranks != nullptr) draw_table(frame, *ranks);
}

}  // namespace monitor::gui
