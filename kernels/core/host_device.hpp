#pragma once

// Marks a formula that the CPU and CUDA back ends share.
#ifdef __CUDACC__
#define MONITOR_HD __host__ __device__
#else
#define MONITOR_HD
#endif

// Goes before a shared template that may be given a function of one side only.
#ifdef __NVCC__
#define MONITOR_EITHER_SIDE _Pragma("nv_exec_check_disable")
#else
#define MONITOR_EITHER_SIDE
#endif

// Goes before a shared loop that a GPU should keep rolled, to save code.
#ifdef __CUDA_ARCH__
#define MONITOR_ROLLED _Pragma("unroll 1")
#else
#define MONITOR_ROLLED
#endif
