find_package(CURL REQUIRED)
find_package(prometheus-cpp REQUIRED)

monitor_library(monitor_notify
                SOURCES command.cpp notice.cpp notifier.cpp outbox.cpp prometheus.cpp spool.cpp webhook.cpp
                PUBLIC monitor_query PRIVATE Boost::headers CURL::libcurl prometheus-cpp::pull spdlog::spdlog)
