// The kernel library: checks, reductions, the scan and fused assignment, on the host and on CUDA devices.
#pragma once

#include "kernels/api/assign.hpp"
#include "kernels/api/checks.hpp"
#include "kernels/api/reductions.hpp"
#include "kernels/api/scan.hpp"
#include "kernels/core/context.hpp"
#include "kernels/core/device_error.hpp"
#include "kernels/core/tensor_view.hpp"
