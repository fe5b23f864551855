# For the `tsan` preset: the threaded parts of two test programs that are too large to build for it.
add_subdirectory(${PROJECT_SOURCE_DIR}/gui/state state)
monitor_test(threads_test SOURCES ../gui/feed_test.cpp ../kernels/cpu_scan_test.cpp ../kernels/scan_check.cpp
             LINK monitor_gui_state monitor_kernels_test_support monitor::monitor)
add_dependencies(threads_test monitord)
