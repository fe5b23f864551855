monitor_library(monitor_core SOURCES figures.cpp formatted.cpp histogram.cpp jobs.cpp overlap.cpp reduction.cpp
                                     tensor_scan.cpp tensor_view.cpp)
