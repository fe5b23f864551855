monitor_library(monitor_explain SOURCES advice.cpp ending.cpp explain.cpp inquiry.cpp places.cpp story.cpp trouble.cpp
                window.cpp PUBLIC monitor_history monitor_rules)
