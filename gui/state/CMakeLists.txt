monitor_library(
  monitor_gui_state
  SOURCES axis.cpp feed.cpp magnitudes.cpp navigate.cpp snapshot.cpp tensor_order.cpp text.cpp timeline.cpp
  PUBLIC monitor_query)
