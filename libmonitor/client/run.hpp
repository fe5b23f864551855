// One open run: decides where each step is scanned, and has the backend carry it out.
#pragma once

#include <optional>

#include "libmonitor/client/backend.hpp"
#include "libmonitor/client/room_watch.hpp"
#include "libmonitor/os/process_id.hpp"

namespace monitor::client {

class Run {
 public:
  explicit Run(const monitor_run_options& options);

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] bool belongs_to_this_process() const { return pid_ == os::process_id(); }

  void step(const monitor_step_info& step);
  void update_scaler();
  monitor_verdict wait_verdict();
  void release(const void* data);
  void set_ending(std::int32_t ending, std::string_view error);
  void end_steps();  // the part of closing that needs the device
  void close();

  [[nodiscard]] bool is_captured() const { return backend_ && backend_->is_captured(); }
  void set_alert_callback(monitor_alert_callback callback, void* user);
  void deliver_alerts();
  void refuse_within_callback() const;

 private:
  void connect(const protocol::Hello& hello);
  void stop_watching(const std::string& cause);
  void lose(const monitor_step_info& step);
  void use_device(monitor_device device);
  [[nodiscard]] os::Clock::duration close_timeout() const;
  bool retire_backend(os::Clock::duration patience);
  void submit(const monitor_step_info& step);
  model::Placement place(void* stream);
  StepArguments arguments_for(const monitor_step_info& step);

  const pid_t pid_ = os::process_id();
  const std::string id_;
  const monitor_run_options options_;  // its strings are gone once the run is open
  MemoryPointer memory_;               // there whenever the run is watched
  std::optional<Link> link_;           // these two are empty under MONITOR_DISABLE, or for want of resources
  std::optional<Lane> lane_;
  bool watching_ = true;
  bool is_homeless_ = false;  // it should have had a link
  bool is_out_of_memory_ = false;
  Backoff retries_;                // of a device that was
  bool has_undone_steps_ = false;  // that the device had not finished at the end

  monitor_device device_{};
  std::unique_ptr<Backend> backend_;
  std::optional<Allocations> allocations_;
  std::optional<RoomWatch> room_;
  bool has_said_no_room_ = false;

  Description description_;
  std::uint64_t schema_version_ = 0;
  protocol::Span schema_;
  std::uint64_t submitted_ = 0;
  double max_norm_ = 0;  // of the last step
  monitor_scaler* undecided_scaler_ = nullptr;

  monitor_alert_callback alert_callback_ = nullptr;
  void* alert_user_ = nullptr;
  bool within_callback_ = false;
};

}  // namespace monitor::client
