#pragma once

namespace monitor::kernels::cuda {

inline constexpr int kWarpSize = 32;

}  // namespace monitor::kernels::cuda
