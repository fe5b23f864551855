monitor_library(monitor_serve SOURCES query_server.cpp routes.cpp PUBLIC monitor_explain monitor_jobs PRIVATE monitor_httplib)
monitor_compile_small(query_server.cpp)
