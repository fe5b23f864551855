monitor_library(
  monitor_protocol
  SOURCES codec.cpp shared_memory.cpp socket.cpp
  PUBLIC monitor_model monitor_os Boost::headers)
