monitor_library(
  monitor_gui_panels
  SOURCES alerts.cpp dashboard.cpp header.cpp histogram.cpp runs.cpp step_plots.cpp tensors.cpp timeline.cpp
          welcome.cpp
  PUBLIC monitor_gui_widgets)
