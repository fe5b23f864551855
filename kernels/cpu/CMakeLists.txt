# Highway's headers alone: libmonitor.so must load where libhwy.so is not installed.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)
monitor_library(monitor_cpu SOURCES chunk.cpp parallel.cpp reduce/panel.cpp reduce/reduce.cpp scan.cpp simd.cpp tally.cpp thread_pool.cpp
                PUBLIC monitor_core PRIVATE Threads::Threads)
target_sources(monitor_cpu PRIVATE assign.cpp checks.cpp damage.cpp job_tasks.cpp)
target_include_directories(monitor_cpu SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
