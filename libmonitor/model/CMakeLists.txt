monitor_library(monitor_model SOURCES baseline.cpp damage.cpp metrics.cpp range.cpp summary.cpp text.cpp PUBLIC monitor_core)
