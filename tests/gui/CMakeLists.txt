monitor_test(
  gui_test
  SOURCES feed_test.cpp navigate_test.cpp screen.cpp tensors_test.cpp timeline_test.cpp window_test.cpp
  LINK monitor_gui_state monitor::monitor ${PNG_LIBRARY})
add_dependencies(gui_test monitor-gui monitord)

# The tests take the theme's colours from its header, and do not link ImGui: they start where OpenGL is missing.
target_include_directories(gui_test SYSTEM PRIVATE ${IMPLOT_INCLUDE_DIR})
