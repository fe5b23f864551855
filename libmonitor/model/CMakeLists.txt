monitor_library(monitor_model SOURCES baseline.cpp damage.cpp merge.cpp merge_plan.cpp metrics.cpp range.cpp spelling.cpp
                summary.cpp text.cpp PUBLIC monitor_core)
