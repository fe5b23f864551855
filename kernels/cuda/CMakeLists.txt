monitor_library(monitor_cuda SOURCES device.cpp driver.cpp scan.cu scan_plan.cpp scanner.cpp
                PUBLIC monitor_core CUDA::cudart_static)
