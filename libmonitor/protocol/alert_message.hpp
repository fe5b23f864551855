// An alert as a Message: `number` is the step, and the text has six fields, each behind its length.
#pragma once

#include <bit>
#include <cstdlib>

#include "libmonitor/model/events.hpp"
#include "libmonitor/protocol/messages.hpp"

namespace monitor::protocol {

// What does not fit is cut from the end of the alert's message.
inline Message alert_message(const model::Alert& alert) {
  std::string text;
  for (const std::string& field :
       {std::string(name_of(alert.severity)), std::to_string(std::bit_cast<std::uint64_t>(alert.value)),
        alert.rule, alert.tensor.value_or(""), alert.rank ? std::to_string(*alert.rank) : "",
        alert.message}) {
    text += std::to_string(field.size()) + ":" + field;
  }
  return {Message::Type::alert, static_cast<std::uint64_t>(alert.step), {text}};
}

inline model::Alert alert_in(const Message& message) {
  std::string rest = message.text.str();
  const auto next = [&] {
    const std::size_t bytes = std::strtoull(rest.c_str(), nullptr, 10);
    rest.erase(0, rest.find(':') + 1);
    std::string field = rest.substr(0, bytes);
    rest.erase(0, bytes);
    return field;
  };
  model::Alert alert{.step = static_cast<std::int64_t>(message.number)};
  alert.severity = model::named<model::Severity>(next()).value_or(model::Severity::warning);
  alert.value = std::bit_cast<double>(std::strtoull(next().c_str(), nullptr, 10));
  alert.rule = next();
  if (std::string tensor = next(); !tensor.empty()) alert.tensor = std::move(tensor);
  if (const std::string rank = next(); !rank.empty()) alert.rank = std::strtol(rank.c_str(), nullptr, 10);
  alert.message = next();
  return alert;
}

}  // namespace monitor::protocol
