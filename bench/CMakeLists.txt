set(CMAKE_CUDA_RUNTIME_LIBRARY Shared) # one copy in a bundle, not one for each program
monitor_program(monitor-bench-step SOURCES step.cpp calls.cpp gradient_sets.cpp
                LINK monitor::monitor monitor_core monitor_test_support)
monitor_program(monitor-bench-history SOURCES history.cpp long_history.cpp LINK monitor_config monitor_history
                                                                                monitor_test_support)
monitor_library(monitor_bench_cpu SOURCES cpu_timing.cpp PUBLIC monitor::kernels)
monitor_program(monitor-bench-cpu-checks SOURCES cpu_checks.cpp gradient_sets.cpp LINK monitor_bench_cpu)
monitor_program(monitor-bench-cpu-scan SOURCES cpu_scan.cpp gradient_sets.cpp LINK monitor_bench_cpu)
if(MONITOR_CUDA)
  monitor_library(monitor_bench_gpu SOURCES gpu_data.cu timing.cu PUBLIC monitor_cuda)
  target_link_libraries(monitor-bench-step PRIVATE monitor_bench_gpu)
  monitor_program(monitor-bench-scan SOURCES scan.cpp scan_sweep.cpp gradient_sets.cpp peers.cu
                  LINK monitor_bench_gpu)
  monitor_program(monitor-bench-reductions SOURCES reductions.cpp reduction_cases.cpp gradient_sets.cpp
                  LINK monitor_bench_gpu monitor_bench_cpu)
  monitor_program(monitor-bench-assign SOURCES assign.cpp gradient_sets.cpp
                  LINK monitor_bench_gpu monitor_example_adamw)
endif()
