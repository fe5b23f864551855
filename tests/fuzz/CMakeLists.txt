find_package(RapidJSON REQUIRED)
find_package(spdlog REQUIRED)
find_package(zstd REQUIRED)

# tests/python/campaign/test_fuzz.py runs it. Not in bin/, so that it stays out of the bundle.
monitor_program(monitor-fuzz SOURCES history.cpp main.cpp protocol.cpp sample.cpp text.cpp
                LINK monitor_cpu monitor_history_fixture monitor_ingest monitor_worker RapidJSON spdlog::spdlog
                     zstd::libzstd_shared)
set_target_properties(monitor-fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unbundled)
if(MONITOR_SANITIZE MATCHES fuzzer)
  target_compile_definitions(monitor-fuzz PRIVATE MONITOR_LIBFUZZER)
  target_link_options(monitor-fuzz PRIVATE -fsanitize=fuzzer)
else()
  target_compile_options(monitor-fuzz PRIVATE -O0) # the time goes into what it calls
endif()
