#pragma once

#include "kernels/core/context.hpp"
#include "kernels/core/jobs.hpp"
#include "kernels/core/non_finite.hpp"
#include "kernels/core/scalar.hpp"

namespace monitor::kernels::cuda {

// The jobs have one slot, and tiles of kTile<float>.
void find(Sought sought, const JobList& jobs, const Flag& flag, CUstream_st* stream);

}  // namespace monitor::kernels::cuda
