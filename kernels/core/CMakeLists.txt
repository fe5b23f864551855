monitor_library(monitor_core SOURCES figures.cpp histogram.cpp reduction.cpp tensor_scan.cpp tensor_view.cpp)
target_sources(monitor_core PRIVATE jobs.cpp overlap.cpp)
