monitor_library(monitor_cuda SOURCES device.cpp driver.cpp scan.cu scan_plan.cpp scanner.cpp upload.cu
                PUBLIC monitor_core CUDA::cudart_static)
