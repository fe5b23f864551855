find_package(SQLiteCpp REQUIRED)
# Its package file names SQLite by a target that newer CMake calls deprecated.
if(TARGET SQLite3::SQLite3)
  set_property(TARGET SQLiteCpp PROPERTY INTERFACE_LINK_LIBRARIES SQLite3::SQLite3 Threads::Threads)
endif()
find_package(zstd REQUIRED)

monitor_library(monitor_history
                SOURCES attempt.cpp blocks.cpp buckets.cpp database.cpp digest.cpp failure.cpp reader.cpp retention.cpp
                        to_rows.cpp tree.cpp trends.cpp writer.cpp
                PUBLIC monitor_query SQLiteCpp PRIVATE zstd::libzstd_shared)
