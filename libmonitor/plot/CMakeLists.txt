monitor_library(monitor_plot SOURCES axis.cpp curves.cpp heat.cpp words.cpp PUBLIC monitor_query)
