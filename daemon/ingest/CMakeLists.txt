monitor_library(
  monitor_ingest
  SOURCES journal_reader.cpp listener.cpp session.cpp
  PUBLIC monitor_protocol
  PRIVATE spdlog::spdlog)
