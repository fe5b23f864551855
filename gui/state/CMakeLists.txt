monitor_library(
  monitor_gui_state
  SOURCES axis.cpp errands.cpp feed.cpp heat.cpp layout.cpp magnitudes.cpp navigate.cpp snapshot.cpp ssh.cpp
          tensor_order.cpp text.cpp timeline.cpp
  PUBLIC monitor_query)
