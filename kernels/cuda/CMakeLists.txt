monitor_library(monitor_cuda SOURCES device.cpp driver.cpp reduce/plan.cpp reduce/reduce.cu scan.cu scan_plan.cpp scanner.cpp upload.cu
                PUBLIC monitor_core CUDA::cudart_static)
target_sources(monitor_cuda PRIVATE assign.cpp checks.cu job_table.cpp)
