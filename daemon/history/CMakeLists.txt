find_package(SQLiteCpp REQUIRED)
find_package(zstd REQUIRED)

monitor_library(monitor_history
                SOURCES blocks.cpp buckets.cpp database.cpp reader.cpp retention.cpp to_rows.cpp writer.cpp
                PUBLIC monitor_query PRIVATE SQLiteCpp zstd::libzstd_shared)
