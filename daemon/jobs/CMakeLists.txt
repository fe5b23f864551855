monitor_library(monitor_jobs SOURCES aligner.cpp checkpoint.cpp jobs.cpp launches.cpp sources.cpp view.cpp
                PUBLIC monitor_runs PRIVATE Boost::headers spdlog::spdlog)
