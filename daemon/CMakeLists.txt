find_package(spdlog REQUIRED)

add_subdirectory(config)
add_subdirectory(rules)
add_subdirectory(history)
add_subdirectory(explain)
add_subdirectory(runs)
add_subdirectory(jobs)
add_subdirectory(notify)
add_subdirectory(serve)
add_subdirectory(ingest)
add_subdirectory(worker)

find_package(CLI11 REQUIRED)
monitor_program(
  monitord
  SOURCES entrance.cpp log.cpp main.cpp process.cpp
  LINK monitor_ingest monitor_notify monitor_runs monitor_serve monitor_worker CLI11::CLI11 spdlog::spdlog)
monitor_compile_small(main.cpp)
