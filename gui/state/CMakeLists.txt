monitor_library(
  monitor_gui_state
  SOURCES errands.cpp feed.cpp layout.cpp magnitudes.cpp navigate.cpp snapshot.cpp source.cpp ssh.cpp
          tensor_order.cpp
  PUBLIC monitor_plot)
