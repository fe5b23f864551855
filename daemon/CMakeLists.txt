find_package(spdlog REQUIRED)

add_subdirectory(config)
add_subdirectory(rules)
add_subdirectory(history)
add_subdirectory(runs)
add_subdirectory(serve)
add_subdirectory(ingest)
add_subdirectory(worker)
