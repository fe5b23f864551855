#include "daemon/ingest/session.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "daemon/ingest/journal_reader.hpp"
#include "libmonitor/model/bounds.hpp"
#include "libmonitor/model/text.hpp"
#include "libmonitor/os/clock.hpp"
#include "libmonitor/os/machine.hpp"
#include "libmonitor/protocol/alert_message.hpp"
#include "libmonitor/protocol/error.hpp"

namespace monitor::daemon {
namespace {

using namespace std::chrono_literals;
using protocol::Message;
using protocol::Socket;

constexpr auto kGreetingTimeout = 10s;
// A GPU publishes steps without a system call, so nothing announces them. A quiet trainer is asked less
// often.
constexpr os::Clock::duration kShortestPoll = 10ms;
constexpr os::Clock::duration kLongestPoll = 100ms;
constexpr int kPollsInSilence = 50;
constexpr auto kCommitInterval = 100ms;
constexpr auto kStepsCommitInterval = 40ms;  // a step is to be on a screen within 200 ms

model::RunInfo run_of(const protocol::Hello& hello, pid_t pid) {
  if (!model::is_place_in_job(hello.attempt, hello.rank, hello.world_size) ||
      !model::is_time(hello.started_ns)) {
    throw protocol::Error("the greeting's rank, attempt or time is not valid");
  }
  const std::string slurm_job = hello.slurm_job.str();
  return {.id = hello.id.str(),
          .name = hello.name.str(),
          .job = hello.job.str(),
          .attempt = hello.attempt,
          .rank = hello.rank,
          .host = os::host_name(),
          .pid = pid,
          .command = hello.command.str(),
          .started_ns = hello.started_ns,
          .slurm_job = slurm_job.empty() ? std::nullopt : std::optional(slurm_job),
          .world_size = static_cast<std::int32_t>(hello.world_size)};
}

std::unique_ptr<RunSink> open_sink(RunSinks& sinks, const protocol::Hello& hello, const Socket& socket) {
  const model::RunInfo run = run_of(hello, socket.peer_pid());
  try {
    return sinks.open(run, hello.config.str());
  } catch (const BadConfig& error) {
    if (hello.keep_going == 0) throw;
    socket.send({Message::Type::notice, 0, {std::string(error.what()) + "; using the default config"}});
    return sinks.open(run, {});
  }
}

class Session {
 public:
  Session(Socket& socket, const protocol::Hello& hello, os::Descriptor memory, RunSinks& sinks)
      : socket_(socket),
        trainer_(socket.watch_peer()),
        memory_(std::move(memory)),
        sink_(open_sink(sinks, hello, socket)),
        reader_(memory_, sink_->stored_sequence(), hello.world_size > 1) {}

  // Returns whether the run has ended.
  bool serve(const AttachLane& attach, int stop) {
    socket_.send({Message::Type::welcome,
                  static_cast<std::uint64_t>(sink_->placement_policy()),
                  {MONITOR_VERSION_TEXT}});
    for (bool behind = true;;) {
      const unsigned readable =
          protocol::wait_readable({stop, trainer_.get(), socket_.get()}, behind ? 0ms : poll_interval());
      const bool asks_to_close = (readable & 4U) != 0 && read_messages(attach);
      const bool ended = asks_to_close || (readable & 2U) != 0 || socket_.at_end();
      if (ended || (readable & 1U) != 0) {
        finish(ended);
        return ended;
      }
      behind = read_steps(false);
      commit_if_due();
    }
  }

 private:
  [[nodiscard]] os::Clock::duration poll_interval() const {
    return std::clamp((os::Clock::now() - last_step_) / kPollsInSilence, kShortestPoll, kLongestPoll);
  }

  // Returns whether the client asks to close.
  bool read_messages(const AttachLane& attach) {
    protocol::Descriptors descriptors;
    const auto message = socket_.receive(&descriptors);
    if (message && message->type == Message::Type::attach && descriptors.size() == 1) {
      try {
        attach(message->text.str(), descriptors[0].get(), memory_.file().descriptor());
      } catch (const std::exception& error) {
        Socket(std::move(descriptors[0])).send({Message::Type::failed, 0, {error.what()}});
      }
    }
    return message && message->type == Message::Type::close;
  }

  bool read_steps(bool ended) {
    return reader_.read(ended, [&](model::StepRecord record) {
      sink_->append(std::move(record));
      pause_ = kStepsCommitInterval;
      last_step_ = os::Clock::now();
    });
  }

  void commit_if_due() {
    if (os::Clock::now() >= committed_ + pause_) commit();
  }

  void commit() {
    for (const std::string& line : sink_->commit()) socket_.send({Message::Type::notice, 0, {line}});
    for (const model::Alert& alert : sink_->take_alerts()) socket_.send(protocol::alert_message(alert));
    for (const model::Alert& alert : sink_->take_echoes()) socket_.send(protocol::alert_message(alert));
    protocol::store(memory_->journal.stored, sink_->stored_sequence());
    committed_ = os::Clock::now();
    pause_ = kCommitInterval;
  }

  void finish(bool ended) {
    // Bounded, since a trainer that goes on may publish as fast as we read.
    for (std::uint64_t batch = 0; batch < JournalReader::kBatchesInRing && read_steps(ended); ++batch) {
      commit_if_due();
    }
    commit();
    if (!ended) return;
    sink_->end(reader_.run_end());
    commit();  // for what the end itself has raised
  }

  Socket& socket_;
  const os::Descriptor trainer_;
  const protocol::SharedMemory memory_;
  const std::unique_ptr<RunSink> sink_;
  JournalReader reader_;
  os::Clock::time_point committed_;
  os::Clock::time_point last_step_ = os::Clock::now();
  std::chrono::milliseconds pause_ = kCommitInterval;
};

}  // namespace

void serve_client(Socket socket, RunSinks& sinks, const AttachLane& attach, int stop) {
  try {
    protocol::wait_readable({socket.get(), stop}, kGreetingTimeout);
    protocol::Descriptors descriptors;
    const auto hello = socket.receive_hello(descriptors);
    if (!hello) return;
    if (hello->version != protocol::kVersion) {
      throw protocol::Error(
          fmt::format("it speaks protocol {} and the library {}; run `monitorctl stop` once its "
                      "runs have ended, or set another MONITOR_DIR",
                      protocol::kVersion, hello->version));
    }
    if (descriptors.size() != 1) throw protocol::Error("the greeting came without the run's memory");
    const bool ended = Session(socket, *hello, std::move(descriptors[0]), sinks).serve(attach, stop);
    if (ended) socket.send({Message::Type::closed});
  } catch (const BadConfig& error) {
    socket.send({Message::Type::bad_config, 0, {error.what()}});
  } catch (const std::exception& error) {
    // The client greets again after a pause, and the history continues from the last stored step.
    spdlog::error("client {}: {}", socket.peer_pid(), error.what());
    socket.send({Message::Type::failed, 0, {model::abridged(error.what(), sizeof(Message::text))}});
  }
}

}  // namespace monitor::daemon
