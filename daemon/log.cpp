#include "daemon/log.hpp"

#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>

#include <cstdio>
#include <map>
#include <mutex>

#include "libmonitor/model/text.hpp"

namespace monitor::daemon {
namespace {

constexpr std::chrono::hours kBetweenRepeats{1};

class Sink : public spdlog::sinks::base_sink<std::mutex> {
  void sink_it_(const spdlog::details::log_msg& given) override {
    const std::string text = model::printable({given.payload.data(), given.payload.size()});
    if (given.level >= spdlog::level::err) {
      std::erase_if(errors_, [&](const auto& entry) { return given.time - entry.second > kBetweenRepeats; });
      if (!errors_.try_emplace(text, given.time).second) return;
    }
    spdlog::details::log_msg entry = given;
    entry.payload = text;
    spdlog::memory_buf_t line;
    formatter_->format(entry, line);
    std::fwrite(line.data(), 1, line.size(), stderr);
  }

  void flush_() override {}

  std::map<std::string, spdlog::log_clock::time_point> errors_;
};

}  // namespace

void start_logging() {
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("monitord", std::make_shared<Sink>()));
}

}  // namespace monitor::daemon
