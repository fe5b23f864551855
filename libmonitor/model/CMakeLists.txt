monitor_library(monitor_model SOURCES summary.cpp text.cpp PUBLIC monitor_core)
