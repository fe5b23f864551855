// Steps column by column. A million of them pass from daemon to reader several times faster so than as rows.
#pragma once

#include <span>

#include "libmonitor/query/rows.hpp"

namespace monitor::query {

// The values of one field, for every row that has it.
//
//   type                  bytes                        and
//   d, q, Q, i, ?         as in Python's `struct`
//   text                  32-bit places in `texts`
//   optional              a flag each                  the values that exist are at `path?`
//   list                  a 32-bit length each         all elements are at `path[]`
//   object                                             `texts` are its keys, and each is at `path.key`
struct FieldColumn {
  std::string path;  // empty for the rows themselves
  std::string type;
  std::vector<std::uint8_t> bytes;
  std::vector<std::string> texts;
};

struct StepColumns {
  std::uint64_t rows = 0;
  std::vector<FieldColumn> columns;
};

StepColumns columns_of(std::span<const StepRow> rows);

// Throws for columns that do not fit the rows or each other.
std::vector<StepRow> rows_of(const StepColumns& columns);

}  // namespace monitor::query
