#pragma once

#include "kernels/core/jobs.hpp"
#include "kernels/core/non_finite.hpp"

namespace monitor::kernels::cpu {

// The jobs have one slot, and tiles of kTile<float>.
bool find(Sought sought, const JobList& jobs, int threads);

}  // namespace monitor::kernels::cpu
