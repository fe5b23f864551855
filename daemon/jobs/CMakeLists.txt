monitor_library(monitor_jobs SOURCES aligner.cpp checkpoint.cpp jobs.cpp launches.cpp selection.cpp sources.cpp
                                     view.cpp
                PUBLIC monitor_runs PRIVATE Boost::headers monitor_cpu spdlog::spdlog)
