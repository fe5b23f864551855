find_package(CURL REQUIRED)
find_package(prometheus-cpp REQUIRED)

monitor_library(monitor_notify
                SOURCES command.cpp notice.cpp notifier.cpp outbox.cpp prometheus.cpp spool.cpp webhook.cpp
                PUBLIC monitor_query PRIVATE Boost::headers CURL::libcurl prometheus-cpp::pull spdlog::spdlog)
# In a batch, GCC takes them for headers and warns of their private types.
set_source_files_properties(notifier.cpp prometheus.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
