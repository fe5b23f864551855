// Spreading one operation over the host's cores.
#pragma once

#include <cfenv>
#include <cstddef>
#include <functional>

namespace monitor::kernels::cpu {

// `asked`, or for 0 as many as the process may run on, up to 16.
std::size_t thread_count(int asked);

// Calls work(task, seat) once for each task, in the default floating-point mode, and rethrows what a call
// throws. Calls that run at the same time have different seats, all below `threads`. The process has one set
// of helper threads: a caller that finds them busy works alone.
void parallel_for(std::size_t tasks, std::size_t threads,
                  const std::function<void(std::size_t task, std::size_t seat)>& work);

// A trainer may flush subnormals to zero, round another way or trap on NaN.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&callers_); }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  std::fenv_t callers_{};
};

}  // namespace monitor::kernels::cpu
