#include "libmonitor/client/run.hpp"

#include <tuple>

#include "kernels/core/device_error.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/client/error.hpp"
#include "libmonitor/client/greeting.hpp"
#include "libmonitor/os/paths.hpp"

namespace monitor::client {
namespace {

using namespace std::chrono_literals;
using model::Placement;
using model::PlacementPolicy;

constexpr auto kGreetingWait = 3s;
constexpr auto kFirstWorkerWait = 5s;  // when the daemon was asked for by name
constexpr auto kDefaultCloseWait = 10s;
constexpr auto kDeviceChangeWait = 24h;  // the next device must not publish beside the last
// A step's deadline: this much, plus time to map each allocation and to scan the bytes.
constexpr auto kBaseAllowance = 180ms;
constexpr auto kMappingAllowance = 300us;

std::uint32_t flags_for(const monitor_step_info& step) {
  using protocol::Slot;
  std::uint32_t flags = 0;
  if (step.loss.type != MONITOR_VALUE_NONE)
    flags |= Slot::kHasLoss | (step.loss_inferred != 0 ? Slot::kLossInferred : 0);
  if (step.scaler != nullptr || step.loss_scale.type != MONITOR_VALUE_NONE) flags |= Slot::kHasScale;
  if (step.scaler != nullptr || step.skips_overflow != 0) flags |= Slot::kSkipsOverflow;
  if (step.reduce != nullptr) flags |= Slot::kReduced;
  return flags;
}

}  // namespace

Run::Run(const monitor_run_options& options) : id_(new_run_id()), options_(options) {
  if (options.placement < MONITOR_PLACEMENT_CONFIGURED || options.placement > MONITOR_PLACEMENT_IN_PROCESS) {
    bad_argument(formatted("{} is not a monitor_placement", options.placement));
  }
  const protocol::Hello hello = hello_for(options, id_);
  description_.set_first_rank(hello.world_size == 1 || hello.rank == 0);
  watching_ = options.watch_only == 0 || !os::is_disabled();
  if (!watching_) return;
  try {
    memory_ = std::make_shared<const protocol::SharedMemory>();
    if (!os::is_disabled()) connect(hello);
  } catch (const std::exception& error) {
    const std::string cause = (memory_ ? "" : "cannot map the run's memory: ") + std::string(error.what());
    if (options.watch_only != 0) {
      stop_watching(cause);
    } else if (memory_) {
      is_homeless_ = true;
      say_not_stored(cause);
    } else {
      throw Failure(MONITOR_ERROR_SYSTEM, cause);
    }
  }
  if (link_) link_->await_greeting(os::Clock::now() + kGreetingWait);
}

void Run::connect(const protocol::Hello& hello) {
  if (const auto& cause = memory_->file().why_private()) throw std::runtime_error(*cause);
  // Resolved now: the trainer may change its directory or environment later.
  link_.emplace(os::Paths::resolve(options_.directory != nullptr ? options_.directory : ""), hello, *memory_);
  try {
    lane_.emplace(*link_, **memory_);
  } catch (const std::system_error&) {
    return;  // with no thread or descriptor left for it, every step is scanned in process
  }
}

void Run::stop_watching(const std::string& cause) {
  watching_ = false;
  say(cause + "; training goes on unwatched");
}

void Run::step(const monitor_step_info& step) {
  if (options_.watch_only != 0 &&
      (step.verdict != nullptr || step.scaler != nullptr || step.reduce != nullptr)) {
    bad_argument("a run opened with watch_only gives no verdicts and drives no scaler");
  }
  if (!watching_) return;
  description_.update(step);
  if (is_out_of_memory_ && retries_.remaining() > 0s) return lose(step);
  try {
    use_device(description_.device().value_or(device_));
    backend_->on_device([&] { submit(step); });
    if (std::exchange(is_out_of_memory_, false)) say("steps are being scanned again");
  } catch (const kernels::DeviceError& error) {
    // An offer that was never marked ready must not keep the worker polling.
    if (lane_) lane_->leave(Placement::daemon_away);
    if (options_.watch_only == 0) throw;
    // The host can take over the journal only from a device that has finished with it.
    if (!error.is_out_of_memory() || is_captured() || !retire_backend(kDefaultCloseWait))
      return stop_watching(error.what());
    if (!std::exchange(is_out_of_memory_, true))
      say(formatted("{}; training goes on, and its steps are a gap until there is room", error.what()));
    retries_.attempt();
    retries_.ended();
    lose(step);
  }
}

// Keeps the count, so that the steps after the gap have their own numbers.
void Run::lose(const monitor_step_info& step) {
  protocol::Journal& journal = (*memory_)->journal;
  (*memory_)->slot(journal.published + 1).flags = protocol::Slot::kLost;
  journal.next_step = (step.step != nullptr ? *step.step : journal.next_step) + 1;
  protocol::store(journal.published, journal.published + 1);
  ++submitted_;
}

void Run::update_scaler() {
  if (undecided_scaler_ == nullptr) bad_argument("the last step had no scaler, or it was updated already");
  backend_->on_device([&] { backend_->update_scaler(*std::exchange(undecided_scaler_, nullptr)); });
}

monitor_verdict Run::wait_verdict() {
  if (options_.watch_only != 0) bad_argument("a run opened with watch_only gives no verdicts");
  if (backend_) backend_->on_device([&] { backend_->synchronize(); });
  const std::uint64_t last = protocol::load((*memory_)->journal.published);
  if (last == 0) bad_argument("there is no verdict before the first step");
  const protocol::Slot& slot = (*memory_)->slot(last);
  return verdict_of(slot.step, slot.outcome, slot.scale_before, max_norm_,
                    (slot.flags & protocol::Slot::kSpiked) != 0);
}

void Run::release(const void* data) {
  if (!allocations_) return;
  backend_->on_device([&] { backend_->synchronize(); });
  allocations_->release(data);
  if (lane_) lane_->release(allocations_->take_retired(), true);
}

void Run::set_ending(std::int32_t ending, std::string_view error) {
  if (ending < MONITOR_ENDING_FINISHED || ending > MONITOR_ENDING_EXCEPTION) {
    bad_argument(formatted("{} is not a monitor_ending", ending));
  }
  if (!link_) return;
  // A traceback ends with what matters most.
  error.remove_prefix(error.size() - std::min<std::size_t>(error.size(), MONITOR_MAX_ERROR_BYTES));
  protocol::Farewell& farewell = (*memory_)->farewell;
  farewell.error = protocol::write((*memory_)->schemas, std::as_bytes(std::span(error)));
  protocol::store(farewell.ending, static_cast<std::uint64_t>(ending));
}

os::Clock::duration Run::close_timeout() const {
  return options_.close_timeout_ms != 0 ? options_.close_timeout_ms * 1ms : kDefaultCloseWait;
}

void Run::end_steps() {
  if (!retire_backend(close_timeout())) has_undone_steps_ = true;
  if (link_) protocol::store((*memory_)->journal.closed, 1);
}

void Run::close() {
  end_steps();
  if (!link_ && !is_homeless_) return;
  const protocol::Journal& journal = (*memory_)->journal;
  auto failure = link_ ? link_->close(os::Clock::now() + close_timeout()) : kSaidEarlier;
  if (has_undone_steps_) failure = "the GPU had not finished them";
  if (!failure) return;
  const std::uint64_t steps = std::max(submitted_, protocol::load(journal.published));
  const std::uint64_t unstored = steps - std::min(steps, protocol::load(journal.stored));
  throw Failure(MONITOR_ERROR_UNSTORED, formatted("run {} is closed with {} of its {} steps not stored: {}",
                                                  id_, unstored, steps, *failure));
}

void Run::set_alert_callback(monitor_alert_callback callback, void* user) {
  alert_callback_ = callback;
  alert_user_ = user;
}

void Run::deliver_alerts() {
  while (link_ && alert_callback_ != nullptr) {
    const auto alert = link_->take_alert();
    if (!alert) return;
    const monitor_alert view{.step = alert->step,
                             .severity = static_cast<std::int32_t>(alert->severity),
                             .rule = alert->rule.c_str(),
                             .tensor = alert->tensor ? alert->tensor->c_str() : nullptr,
                             .value = alert->value,
                             .message = alert->message.c_str(),
                             .rank = alert->rank.value_or(-1)};
    within_callback_ = true;
    alert_callback_(&view, alert_user_);
    within_callback_ = false;
  }
}

void Run::refuse_within_callback() const {
  if (within_callback_)
    bad_argument("an alert callback cannot step or close its run: set a flag, and return");
}

void Run::use_device(monitor_device device) {
  if (backend_ && same_device(device, device_)) return;
  retire_backend(kDeviceChangeWait);
  if (device.type == MONITOR_HOST) {
    backend_ = make_host_backend(memory_);
  } else {
#if MONITOR_WITH_CUDA
    backend_ = make_cuda_backend(memory_, device.index);
#else
    throw kernels::DeviceError("this libmonitor was built without CUDA");
#endif
  }
  device_ = device;
  (*memory_)->device = protocol::Text<sizeof(protocol::Shared::device)>(backend_->traits().worker).bytes;
  allocations_.emplace(backend_->address_space());
}

// True when the device has finished all steps. The host may be far ahead, so `patience` is for each of them.
bool Run::retire_backend(os::Clock::duration patience) {
  if (!backend_) return true;
  bool drained = false;
  try {
    const std::uint64_t& published = (*memory_)->journal.published;
    for (bool advancing = true; advancing && !drained;) {
      const std::uint64_t before = protocol::load(published);
      backend_->on_device([&] { drained = backend_->drain(os::Clock::now() + patience); });
      advancing = protocol::load(published) != before;
    }
  } catch (const kernels::DeviceError&) {
    drained = false;  // the steps before the fault are still stored
  }
  room_.reset();
  // The trainer is likely to free its tensors next.
  if (lane_) lane_->leave_and_wait(Placement::daemon_away);
  allocations_.reset();
  undecided_scaler_ = nullptr;
  // Work that may yet run refers to the backend's memory, which must then stay for good.
  if (!drained || backend_->is_captured()) std::ignore = backend_.release();
  backend_.reset();
  return drained;
}

void Run::submit(const monitor_step_info& step) {
  Allocations& allocations = allocations_.value();
  StepArguments arguments = arguments_for(step);
  int reduce_result = 0;
  arguments.reduction.result = &reduce_result;
  allocations.update(description_, submitted_ + 1, protocol::load((*memory_)->journal.published));
  if (lane_) {
    lane_->release(allocations.take_retired(), false);
    arguments.placement = place(step.stream);
    if (arguments.placement == Placement::daemon) {
      const std::chrono::duration<double> scanning(static_cast<double>(description_.scanned_bytes()) /
                                                   backend_->traits().slowest_bytes_per_s);
      arguments.ticket = lane_->offer(allocations, kBaseAllowance + kMappingAllowance * allocations.count() +
                                                       std::chrono::ceil<os::Clock::duration>(scanning));
    }
  }
  backend_->submit(description_, arguments, step.stream, lane_ ? &*lane_ : nullptr);
  ++submitted_;
  max_norm_ = step.max_norm;
  undecided_scaler_ = step.scaler;
  if (reduce_result != 0) {
    throw Failure(MONITOR_ERROR_REDUCE,
                  formatted("the reduce callback returned {}, so the ranks have not agreed on a verdict",
                            reduce_result));
  }
}

Placement Run::place(void* stream) {
  Allocations& allocations = allocations_.value();
  Lane& lane = lane_.value();
  const PlacementPolicy policy = options_.placement != MONITOR_PLACEMENT_CONFIGURED
                                     ? static_cast<PlacementPolicy>(options_.placement)
                                     : link_.value().policy();
  if (policy == PlacementPolicy::in_process) return Placement::requested;
  if (description_.scanned_bytes() == 0) return Placement::nothing_to_scan;
  if (!allocations.exportable()) return Placement::private_memory;

  if (const auto obstacle = backend_->obstacle(stream)) return *obstacle;

  const bool cautious = policy != PlacementPolicy::daemon;
  if (!room_ && allocations.space().room()) room_.emplace(allocations.space(), [&lane] { lane.evict(); });
  // An allocation that the trainer frees stays taken until the worker has unmapped it.
  if (room_ && !room_->has_room({cautious, lane.attached(), allocations.total_bytes()})) {
    lane.leave(Placement::no_room);
    if (!std::exchange(has_said_no_room_, true))
      say(formatted("scanning in process: {}", reason_for(Placement::no_room)));
    return Placement::no_room;
  }
  const BackendTraits& traits = backend_->traits();
  if (cautious && allocations.steps_since_new() < traits.settling_steps) return Placement::settling;
  if (!allocations.export_all()) return Placement::private_memory;
  return lane.attach(traits.worker, cautious ? traits.first_wait : kFirstWorkerWait);
}

StepArguments Run::arguments_for(const monitor_step_info& step) {
  // A wrong address would end the trainer's CUDA context, long after this call.
  const auto check_address = [&](const void* address, std::size_t alignment, const char* name) {
    if (address == nullptr) return;
    if (reinterpret_cast<std::uintptr_t>(address) % alignment != 0 ||
        !backend_->address_space().can_read(address)) {
      bad_argument(formatted("{} is misaligned, or not in the memory of the step's device", name));
    }
  };
  const auto checked = [&](const monitor_value& value, const char* name) {
    if (value.type == MONITOR_VALUE_FLOAT32_AT) check_address(value.address, alignof(float), name);
    if (value.type == MONITOR_VALUE_FLOAT64_AT) check_address(value.address, alignof(double), name);
    return value;
  };
  check_address(step.scaler, alignof(monitor_scaler), "the scaler");
  check_address(step.verdict, alignof(monitor_verdict), "the verdict");
  check_address(step.reduce_values, alignof(double), "reduce_values");

  if (schema_version_ != description_.schema_version()) {
    schema_version_ = description_.schema_version();
    schema_ = protocol::write((*memory_)->schemas, description_.encoded_schema());
  }
  StepArguments arguments{
      .numbered = step.step != nullptr,
      .step = step.step != nullptr ? *step.step : 0,
      .time_ns = os::wall_time_ns(),
      .schema = schema_,
      .detail_bytes = description_.detail_bytes(),
      .loss = checked(step.loss, "the loss"),
      .loss_scale = checked(step.loss_scale, "the loss scale"),
      .scaler = step.scaler,
      .verdict = step.verdict,
      .max_norm = step.max_norm,
      .loss_is_scaled = step.loss_is_scaled != 0,
      .flags = flags_for(step),
      .scalar_count = step.scalar_count,
      .reduction = {step.reduce, step.reduce_context,
                    step.reduce_values != nullptr ? step.reduce_values : backend_->reduce_values()}};
  for (std::size_t place = 0; place < step.scalar_count; ++place) {
    arguments.scalars[place] = checked(step.scalars[place].value, step.scalars[place].name);
  }
  return arguments;
}

}  // namespace monitor::client
