// An open run. libmonitor.Run adds the defaults, copies and closing at exit.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <monitor/monitor.hpp>
#include <mutex>

#include "libmonitor/os/process_id.hpp"
#include "libmonitor/python/binding/holds.hpp"
#include "libmonitor/python/binding/module.hpp"
#include "libmonitor/python/binding/step.hpp"

namespace monitor::python {
namespace {

using Text = std::optional<nb::bytes>;

const char* c_text(const Text& text) { return text ? text->c_str() : nullptr; }

class Run {
 public:
  Run(const nb::bytes& name, const Text& directory, const Text& config, int placement, bool watch_only,
      std::uint32_t close_timeout_ms, const Text& job, int attempt, int rank, int world_size)
      : watch_only_(watch_only) {
    const monitor_run_options options{.size = sizeof(options),
                                      .name = name.c_str(),
                                      .directory = c_text(directory),
                                      .config = c_text(config),
                                      .placement = placement,
                                      .watch_only = watch_only,
                                      .close_timeout_ms = close_timeout_ms,
                                      .job = c_text(job),
                                      .attempt = attempt,
                                      .rank = rank,
                                      .world_size = world_size};
    call_without_gil(monitor_open, &options, &run_);
    id_ = monitor_run_id(run_);
  }

  ~Run() {
    if (is_inherited()) std::ignore = holds_.release();  // a forked child must make no CUDA call
    monitor_close(run_);
  }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] bool is_inherited() const { return pid_ != os::process_id(); }
  [[nodiscard]] bool is_active() const { return !closed_ && !is_inherited(); }

  void step(nb::handle gradients, nb::handle weights, nb::handle activations, nb::handle optimizer_state,
            const StepValues& values) {
    if (is_inherited()) return;
    Reader reader;
    Members members(reader);
    members.add_tree(gradients, "", MONITOR_GRADIENT);
    members.add_tree(weights, "weight/", MONITOR_WEIGHT);
    members.add_tree(activations, "activation/", MONITOR_ACTIVATION);
    members.add_tree(optimizer_state, "optimizer_state/", MONITOR_OPTIMIZER_STATE);
    queue(reader, members, values, true);
  }

  void submit(const nb::iterable& groups, const StepValues& values) {
    if (is_inherited()) return;
    Reader reader;
    Members members(reader);
    for (const nb::handle group : groups) members.add_group(group);
    queue(reader, members, values, false);
  }

  void update_scaler() {
    if (is_inherited()) return;
    use(monitor_update_scaler);
    scaler_.reset();
  }

  nb::tuple wait_verdict() {
    monitor_verdict verdict{};
    use(monitor_wait_verdict, &verdict);
    holds_->release_passed();
    return nb::make_tuple(verdict.step, verdict.found_inf != 0, verdict.non_finite_count, verdict.grad_norm,
                          verdict.loss_scale);
  }

  // The library's callback only keeps each alert: Python's runs later, with the GIL and without our lock.
  void keep_alerts(bool wanted) {
    const monitor_alert_callback keep = [](const monitor_alert* alert, void* self) {
      Run& run = *static_cast<Run*>(self);
      const std::scoped_lock lock(run.alerts_mutex_);
      detail::keep_alert(alert, &run.alerts_);
    };
    if (is_active()) use(monitor_set_alert_callback, wanted ? keep : nullptr, this);
  }

  void fetch_alerts() {
    if (is_active()) use(monitor_deliver_alerts);
  }

  nb::object next_alert() {
    if (is_inherited()) return nb::none();
    std::unique_lock lock(alerts_mutex_);
    if (alerts_.empty()) return nb::none();
    const Alert alert = std::move(alerts_.front());
    alerts_.pop_front();
    lock.unlock();
    const auto bytes = [](const std::string& text) { return nb::bytes(text.data(), text.size()); };
    return nb::make_tuple(alert.step, bytes(alert.rule), static_cast<int>(alert.severity),
                          bytes(alert.tensor.value_or("")), alert.value, bytes(alert.message), alert.rank);
  }

  void close(int ending, const nb::bytes& error, bool at_exit) {
    if (!is_active()) return;
    closed_ = true;
    const auto held = std::exchange(holds_, std::make_unique<Holds>());
    use(monitor_set_ending, ending, error.c_str());
    const auto close = at_exit ? monitor_close_at_exit : monitor_close;
    use([&](monitor_run*) { return close(std::exchange(run_, nullptr)); });
  }

 private:
  // The lock is taken only without the GIL, so neither waits for the other.
  template <typename Function, typename... Arguments>
  void use(Function function, Arguments... arguments) {
    if (is_inherited()) throw nb::value_error("a forked child cannot use its parent's run");
    const nb::gil_scoped_release released;
    const std::scoped_lock lock(mutex_);
    if (run_ == nullptr) throw nb::value_error("the run is closed");
    python::check(function(run_, arguments...));
  }

  void queue(Reader& reader, Members& members, const StepValues& values, bool keep_alive) {
    Step step(reader, members, values, device_);
    use(monitor_step, &step.info());
    device_ = step.work().device();
    scaler_ = nb::borrow(values.scaler);
    step.raise_reduce_error();
    try {
      step.work().finish();
      if (!holds_->empty()) holds_->release_passed();
      if (keep_alive && step.work().stream() != nullptr) hold(members, step.work());
    } catch (const Failure& failure) {
      // monitor_step has said that this GPU cannot be watched, or will at the next step.
      if (!watch_only_ || failure.result != MONITOR_ERROR_CUDA) throw;
    }
  }

  // On a side stream only. What a framework frees on its default stream it reuses in that stream's order, and
  // holding it there would keep two sets of gradients in memory.
  void hold(const Members& members, Work& work) {
    std::vector<nb::object> owners = work.take_owners();
    std::size_t bytes = 0;
    for (const Member& member : members.list()) {
      owners.push_back(member.tensor.owner);
      bytes += member.tensor.bytes();
    }
    holds_->add(work.device().index, work.stream(), std::move(owners), bytes);
  }

  const pid_t pid_ = os::process_id();
  const bool watch_only_;
  std::string id_;
  std::mutex mutex_;
  monitor_run* run_ = nullptr;  // under mutex_; the GIL guards the rest
  std::mutex alerts_mutex_;
  std::deque<Alert> alerts_;  // under that
  bool closed_ = false;
  monitor_device device_{};
  nb::object scaler_;  // the library writes it in update_scaler()
  std::unique_ptr<Holds> holds_ = std::make_unique<Holds>();
};

}  // namespace

void bind_run(nb::module_& module) {
  using Object = nb::handle;
  using Number = std::optional<std::int64_t>;
  const auto any = nb::arg().none();
  module.attr("REDUCE_COUNT") = MONITOR_REDUCE_COUNT;
  nb::class_<Run>(module, "Run")
      .def(nb::init<const nb::bytes&, const Text&, const Text&, int, bool, std::uint32_t, const Text&, int,
                    int, int>(),
           nb::arg(), any, any, nb::arg(), nb::arg(), nb::arg(), any, nb::arg(), nb::arg(), nb::arg())
      .def_prop_ro("id", &Run::id)
      .def_prop_ro("active", &Run::is_active)
      .def(
          "step",
          [](Run& run, Object gradients, Object weights, Object activations, Object optimizer_state,
             Object loss, Object loss_scale, Object scalars, Number step) {
            run.step(gradients, weights, activations, optimizer_state, {loss, loss_scale, scalars, step});
          },
          any, any, any, any, any, any, any, any)
      .def(
          "submit",
          [](Run& run, const nb::iterable& groups, Object loss, Object loss_scale, Object scalars,
             Number step, Object scaler, Object verdict, double max_norm, bool loss_is_scaled,
             bool loss_inferred, bool skips_overflow, Object reduce, Object reduce_values) {
            run.submit(groups, {loss, loss_scale, scalars, step, scaler, verdict, max_norm, loss_is_scaled,
                                loss_inferred, skips_overflow, reduce, reduce_values});
          },
          nb::arg(), any, any, any, any, any, any, nb::arg(), nb::arg(), nb::arg(), nb::arg(), any, any)
      .def("update_scaler", &Run::update_scaler)
      .def("wait_verdict", &Run::wait_verdict)
      .def("keep_alerts", &Run::keep_alerts)
      .def("fetch_alerts", &Run::fetch_alerts)
      .def("next_alert", &Run::next_alert)
      .def("close", &Run::close);
}

}  // namespace monitor::python
