#include "cli/columns.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <sstream>

#include "kernels/core/formatted.hpp"
#include "kernels/core/separated.hpp"
#include "kernels/core/tensor_view.hpp"
#include "libmonitor/model/merge.hpp"
#include "libmonitor/model/text.hpp"

namespace monitor::cli {
namespace {

using std::to_string;

constexpr const char* kNothing = "-";

std::string number(std::optional<double> value, int digits = 5) {
  if (!value) return kNothing;
  if (std::isnan(*value)) return "nan";
  std::array<char, 32> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), *value, std::chars_format::general, digits).ptr};
}

// Enough digits to show 2^32 whole.
std::string scale(std::optional<double> value) { return number(value, 10); }

std::string whole(std::optional<std::uint64_t> value) { return value ? to_string(*value) : kNothing; }

std::string word(model::Named auto value) { return std::string(model::name_of(value)); }

std::string local_time(std::int64_t time_ns) {
  const std::time_t seconds = time_ns / 1'000'000'000;
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T", ::localtime_r(&seconds, &parts))};
}

std::string place(std::optional<std::uint64_t> index, const query::TensorRow& tensor) {
  return index ? model::bracketed(kernels::coordinates_of(*index, tensor.shape)) : kNothing;
}

std::string damage(const query::TensorRow& tensor) {
  if (!tensor.figures.first_non_finite) return "0";
  const auto infinities = tensor.pos_inf_count.value_or(0) + tensor.neg_inf_count.value_or(0);
  return formatted("{} nan, {} inf, first at {}", whole(tensor.nan_count), infinities,
                   place(tensor.figures.first_non_finite, tensor));
}

std::string machines_of(const query::RunRow& run) {
  if (run.world_size == 1) return run.host;
  const std::string seen = run.rank_count < run.world_size ? formatted("{} of ", run.rank_count) : "";
  return formatted("{} ({}{} ranks)", run.host, seen, run.world_size);
}

// Empty unless there is something to say about a job's ranks.
std::string note_on(const std::optional<model::Coverage>& ranks) {
  if (!ranks) return "";
  std::string damaged = ranks->damaged.empty() ? "" : " (" + model::ranks_text(ranks->damaged) + ")";
  if (ranks->is_complete()) return damaged;
  return formatted("{} (incomplete: {} of {} ranks)", damaged, ranks->rank_count, ranks->world_size);
}

}  // namespace

Cells titles_for(const query::RunRow&) {
  return {"ID",       "NAME",    "STATE", "STEPS",     "LOST",  "WARNINGS",
          "CRITICAL", "STARTED", "HOST",  "SLURM_JOB", "ENDING"};
}

void add_to(Table& table, const query::RunRow& run) {
  if (run.problem) return table.add({run.id, kNothing, word(run.state) + ": " + *run.problem});
  const std::string resumed = run.attempts.size() > 1 ? formatted(" ({} attempts)", run.attempts.size()) : "";
  table.add({run.id, run.name, word(run.state) + resumed, to_string(run.steps), to_string(run.gap_steps),
             to_string(run.warnings), to_string(run.criticals), local_time(run.started_ns), machines_of(run),
             run.slurm_job.value_or(kNothing), run.ending ? word(*run.ending) : kNothing});
}

std::string summary_of(const query::RunRow& run) {
  std::string line = word(run.state);
  if (run.state == query::RunState::died && run.ending) line += " (" + word(*run.ending) + ")";
  line += ", " + model::counted(run.steps, "step");
  if (run.attempts.size() > 1) line += formatted(" in {} attempts", run.attempts.size());
  if (run.gap_steps > 0) line += formatted(", {} lost", run.gap_steps);
  return formatted("{}, {}, {} critical, on {}", line, model::counted(run.warnings, "warning"), run.criticals,
                   machines_of(run));
}

Table details_of(const query::RunRow& run) {
  Table table({"id", run.id});
  table.add({"name", run.name});
  table.add({"state", word(run.state) + (run.problem ? ": " + *run.problem : "")});
  if (run.problem) return table;
  table.add({"steps", formatted("{} recorded, {} lost", run.steps, run.gap_steps)});
  table.add({"started", local_time(run.started_ns)});
  table.add({"command", run.command});
  table.add({"host", formatted("{}, pid {}", run.host, run.pid)});
  table.add({"job", formatted("{}, attempt {}, {}", run.job, run.attempt,
                              run.world_size > 1 ? formatted("{} of {} ranks", run.rank_count, run.world_size)
                                                 : formatted("rank {}", run.rank))});
  for (const query::AttemptRow& attempt : run.attempts) {
    if (run.attempts.size() == 1) break;
    table.add(
        {formatted("attempt {}", attempt.attempt),
         formatted("steps {} to {}, from {} on {}, {}", whole(attempt.first_step), whole(attempt.last_step),
                   local_time(attempt.started_ns), attempt.host, word(attempt.state))});
  }
  table.add({"slurm job", run.slurm_job.value_or(kNothing)});
  table.add({"ending", run.ending ? word(*run.ending) : kNothing});
  std::istringstream error(run.error.value_or(""));
  const char* title = "error";
  for (std::string line; std::getline(error, line); title = "") table.add({title, line});
  return table;
}

Cells titles_for(const query::StepRow&) {
  return {"STEP",    "LOSS",      "LOSS_SCALE", "GRAD_NORM", "NON_FINITE",
          "SKIPPED", "PLACEMENT", "DETAIL",     "SCALARS"};
}

void add_to(Table& table, const query::StepRow& step) {
  if (step.gap_before > 0) table.add({"gap", model::counted(step.gap_before, "step") + " lost"});
  std::string skipped = kNothing;
  if (step.skipped) skipped = *step.skipped ? "yes" : "no";
  if (step.spiked) skipped = "spike";
  const std::string loss = number(step.loss) + (step.loss_inferred ? " (inferred)" : "");
  std::string scalars;
  for (const query::Scalar& scalar : step.scalars) scalars += scalar.name + "=" + number(scalar.value) + " ";
  table.add({to_string(step.step), loss, scale(step.loss_scale), number(step.grad_norm),
             to_string(step.non_finite_count) + note_on(step.ranks), skipped, step.placement,
             word(step.detail), scalars});
}

Cells titles_for(const query::TensorRow&) {
  return {"STEP", "NAME", "SHAPE", "DTYPE", "L2_NORM", "MEAN", "STD", "ABS_MAX", "AT", "ZEROS", "NON_FINITE"};
}

void add_to(Table& table, const query::TensorRow& tensor) {
  const kernels::Figures& figures = tensor.figures;
  Cells cells{to_string(tensor.step), tensor.name, model::bracketed(tensor.shape), tensor.dtype};
  if (tensor.absent) {
    cells.emplace_back("absent");
  } else {
    cells.insert(cells.end(),
                 {number(figures.l2_norm), number(figures.mean), number(figures.std), number(figures.abs_max),
                  place(figures.abs_argmax, tensor), whole(tensor.zero_count), damage(tensor)});
  }
  if (!tensor.complete) cells.back() += " (incomplete: ranks are missing)";
  table.add(cells);
}

Cells titles_for(const query::TrendRow&) { return {"NAME", "KIND", "FROM", "TO", "MIN", "MAX", "NOTE"}; }

void add_to(Table& table, const query::TrendRow& trend) {
  table.add({trend.name, trend.kind, to_string(trend.first_step), to_string(trend.last_step),
             number(trend.min), number(trend.max),
             std::string(trend.non_finite ? "non-finite " : "") + (trend.thinned ? "thinned" : "")});
}

Cells titles_for(const query::ScaleDecision&) { return {"STEP", "DECISION", "BEFORE", "AFTER", "REASON"}; }

void add_to(Table& table, const query::ScaleDecision& entry) {
  table.add({to_string(entry.step), word(entry.decision), scale(entry.scale_before), scale(entry.scale_after),
             entry.reason});
}

Cells titles_for(const query::RangeRow&) {
  return {"STEP", "FORMAT", "SCALE", "HEADROOM", "UNDERFLOW", "SUBNORMAL", "OVERFLOW"};
}

void add_to(Table& table, const query::RangeRow& row) {
  const auto share = [](std::optional<double> value) { return value ? model::percent(*value) : kNothing; };
  table.add({to_string(row.step), row.format, scale(row.scale),
             row.headroom ? formatted("{:.1f} doublings", *row.headroom) : kNothing, share(row.underflow),
             share(row.subnormal), share(row.overflow)});
}

// The message already names the tensor and the value.
Cells titles_for(const query::Alert&) { return {"STEP", "SEVERITY", "RULE", "MESSAGE"}; }

void add_to(Table& table, const query::Alert& alert) {
  table.add({to_string(alert.step), word(alert.severity), alert.rule, alert.message});
}

Cells titles_for(const query::Rule&) {
  return {"RULE", "TENSORS", "METRIC", "ABOVE", "BELOW", "DEVIATIONS", "FOR_STEPS", "SEVERITY"};
}

void add_to(Table& table, const query::Rule& rule) {
  const std::string tensors = separated(rule.tensors, " ");
  const auto limit = [&](std::optional<double> value) {
    return scale(value) + (value && rule.relative ? " x usual" : "");
  };
  table.add({rule.name, tensors.empty() ? kNothing : tensors, rule.metric, limit(rule.above),
             limit(rule.below), scale(rule.deviations), to_string(rule.for_steps), word(rule.severity)});
}

Cells titles_for(const query::Status&) { return {"PART", "STATUS"}; }

void add_to(Table& table, const query::Status& status) {
  table.add({"daemon", formatted("monitord {}, pid {} on {}", status.version, status.pid, status.host)});
  table.add({"history", status.history});
  table.add({"log", status.log});
  for (const query::WorkerRow& worker : status.workers) {
    table.add({"worker", formatted("pid {} on {}", worker.pid, worker.device)});
  }
  for (const query::ConnectionRow& run : status.runs) {
    const std::string placement =
        run.placement ? formatted("placement {} ({})", *run.placement, run.reason.value_or(""))
                      : "no step yet";
    table.add({"run", formatted("{} {}: {}", run.id, run.name, placement)});
  }
}

}  // namespace monitor::cli
