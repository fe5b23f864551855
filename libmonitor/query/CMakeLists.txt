find_package(RapidJSON REQUIRED)

# The bare header: the library's own target would link OpenSSL. Its default backlog of 5 turns readers away,
# and by default a peer that goes would kill the writer.
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)
add_library(monitor_httplib INTERFACE)
target_include_directories(monitor_httplib SYSTEM INTERFACE ${HTTPLIB_INCLUDE_DIR})
target_compile_definitions(monitor_httplib INTERFACE CPPHTTPLIB_LISTEN_BACKLOG=128
                                                     CPPHTTPLIB_SEND_FLAGS=MSG_NOSIGNAL)

monitor_library(monitor_query SOURCES client.cpp columns.cpp json.cpp PUBLIC monitor_model monitor_os
                PRIVATE Boost::headers monitor_httplib RapidJSON)
monitor_compile_small(client.cpp)
