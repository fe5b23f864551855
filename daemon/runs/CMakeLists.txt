monitor_library(monitor_runs SOURCES attempts.cpp orphans.cpp recorder.cpp replay.cpp runs.cpp state.cpp
                PUBLIC monitor_config monitor_history PRIVATE spdlog::spdlog)
