#pragma once

// Marks a formula that the CPU and CUDA back ends share.
#ifdef __CUDACC__
#define MONITOR_HD __host__ __device__
#else
#define MONITOR_HD
#endif
