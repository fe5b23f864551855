// How each kind of row looks to a person.
#pragma once

#include "cli/table.hpp"
#include "libmonitor/query/explanation.hpp"
#include "libmonitor/query/trends.hpp"

namespace monitor::cli {

// The argument only chooses the overload.
Cells titles_for(const query::RunRow& row);
Cells titles_for(const query::StepRow& row);
Cells titles_for(const query::TensorRow& row);
Cells titles_for(const query::TrendRow& row);
Cells titles_for(const query::ScaleDecision& row);
Cells titles_for(const query::RangeRow& row);
Cells titles_for(const query::Alert& row);
Cells titles_for(const query::Rule& row);
Cells titles_for(const query::Status& row);

void add_to(Table& table, const query::RunRow& run);
void add_to(Table& table, const query::StepRow& step);
void add_to(Table& table, const query::TensorRow& tensor);
void add_to(Table& table, const query::TrendRow& trend);
void add_to(Table& table, const query::ScaleDecision& entry);
void add_to(Table& table, const query::RangeRow& row);
void add_to(Table& table, const query::Alert& alert);
void add_to(Table& table, const query::Rule& rule);
void add_to(Table& table, const query::Status& status);

// One run's state and counts in a line.
std::string summary_of(const query::RunRow& run);

// One run, with a line for each fact and for each line of its error.
Table details_of(const query::RunRow& run);

}  // namespace monitor::cli
