// Reading all of a long run.
#pragma once

#include <algorithm>
#include <deque>
#include <future>

#include "libmonitor/query/client.hpp"

namespace monitor::cli {

// Hands over the steps page by page, while the next page is on its way. `id` must not be a name, which could
// pass to a newer run between pages.
template <class Use>
void for_each_page(const query::Client& client, const std::string& id, query::StepRange range, Use use) {
  const auto fetch = [&](std::uint64_t after) {
    return std::async(std::launch::async,
                      [&, after] { return client.steps(id, {.range = range, .after = after}); });
  };
  for (auto next = fetch(0); next.valid();) {
    const std::vector<query::StepRow> rows = next.get();
    if (rows.size() == query::kMaxStepRows) next = fetch(rows.back().sequence);
    use(rows);
  }
}

// Hands over the tensors of each step in turn, while those of the next two are on their way.
template <class Use>
void for_each_detail(const query::Client& client, const std::string& id,
                     const std::vector<query::TensorsQuery>& questions, Use use) {
  constexpr std::size_t kAhead = 2;
  std::deque<std::future<query::StepTensors>> answers;
  for (std::size_t i = 0, asked = 0; i < questions.size(); ++i, answers.pop_front()) {
    for (; asked < std::min(i + 1 + kAhead, questions.size()); ++asked) {
      answers.push_back(
          std::async(std::launch::async, [&, asked] { return client.tensors(id, questions[asked]); }));
    }
    use(i, answers.front().get());
  }
}

template <class Event>
std::vector<Event> within(std::vector<Event> events, const query::StepRange& range) {
  std::erase_if(events, [&](const Event& event) {
    return event.step < range.from || event.step > range.to ||
           (range.attempt && event.attempt != range.attempt);
  });
  return events;
}

}  // namespace monitor::cli
