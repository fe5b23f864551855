# The dashboard's state, with no window. tests/python/gui drives the real one.
monitor_test(gui_test SOURCES feed_test.cpp navigate_test.cpp tensors_test.cpp timeline_test.cpp
             LINK monitor_gui_state monitor::monitor)
add_dependencies(gui_test monitord)
