# The CUDA runtime is static unless the target that links this asks for the shared one.
set(shares_runtime $<STREQUAL:$<UPPER_CASE:$<TARGET_PROPERTY:CUDA_RUNTIME_LIBRARY>>,SHARED>)
monitor_library(monitor_cuda SOURCES device.cpp driver.cpp reduce/plan.cpp reduce/reduce.cu scan.cu scan_plan.cpp scanner.cpp upload.cu
                PUBLIC monitor_core CUDA::cudart$<$<NOT:${shares_runtime}>:_static>)
target_sources(monitor_cuda PRIVATE assign.cpp checks.cu damage.cu job_table.cpp)
