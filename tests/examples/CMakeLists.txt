find_package(nlohmann_json REQUIRED)

monitor_test(examples_test ALONE SOURCES demo_test.cpp LINK nlohmann_json::nlohmann_json)
add_dependencies(examples_test monitor-demo monitorctl monitord)
