monitor_library(monitor_test_support SOURCES process.cpp sandbox.cpp PUBLIC monitor_os)
