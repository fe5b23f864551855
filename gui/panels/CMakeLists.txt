monitor_library(
  monitor_gui_panels
  SOURCES alerts.cpp dashboard.cpp explanation.cpp header.cpp heat_map.cpp histogram.cpp lanes.cpp limits.cpp
          ranks_page.cpp run_facts.cpp runs.cpp scale_page.cpp scrubber.cpp step_plot.cpp tensor_now.cpp
          tensor_page.cpp tensors.cpp welcome.cpp
  PUBLIC monitor_gui_widgets)
