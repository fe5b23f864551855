find_package(nlohmann_json REQUIRED)

monitor_test(cli_tests SOURCES monitorctl_test.cpp LINK monitor_history_fixture nlohmann_json::nlohmann_json)
add_dependencies(cli_tests monitorctl monitord)
