find_package(CLI11 REQUIRED)

monitor_program(monitorctl SOURCES columns.cpp commands.cpp main.cpp table.cpp LINK monitor_query CLI11::CLI11)
