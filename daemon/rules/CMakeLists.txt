monitor_library(monitor_rules SOURCES metrics.cpp ranks.cpp rules.cpp scale_log.cpp watch.cpp wording.cpp PUBLIC monitor_model)
