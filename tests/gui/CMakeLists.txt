monitor_test(gui_test SOURCES navigate_test.cpp tensors_test.cpp timeline_test.cpp LINK monitor_gui_state)
