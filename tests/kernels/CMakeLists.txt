monitor_library(monitor_kernels_test_support SOURCES batch.cpp platform.cpp reference.cpp
                PUBLIC monitor::kernels)
if(MONITOR_CUDA)
  target_sources(monitor_kernels_test_support PRIVATE gpu_backend.cpp)
else()
  target_sources(monitor_kernels_test_support PRIVATE no_gpu.cpp)
endif()

monitor_test(kernels_test
             SOURCES core_test.cpp cpu_scan_test.cpp damage_test.cpp nist_test.cpp
                     scan_c_test.cpp scan_check.cpp scan_float64_test.cpp
                     scan_layout_test.cpp scan_numbers_test.cpp scan_plan_test.cpp scan_results_test.cpp
                     element_test.cpp walk_test.cpp
             LINK monitor_kernels_test_support monitor::monitor)

monitor_test(assign_test
             SOURCES assign_arguments_test.cpp assign_check.cpp assign_operations.cu assign_test.cpp checks_test.cpp
             LINK monitor_kernels_test_support monitor_example_adamw monitor::monitor)
monitor_either_compiler(assign_operations.cu)
if(MONITOR_CUDA)
  target_sources(assign_test PRIVATE job_table_test.cpp)
endif()

monitor_test(reduce_test SOURCES reduce_api_test.cpp reduce_check.cpp reduce_test.cpp
             LINK monitor_kernels_test_support monitor::monitor)
