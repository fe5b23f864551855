monitor_library(monitor_history_fixture SOURCES fixture.cpp PUBLIC monitor_serve monitor_test_support)

monitor_test(daemon_tests
             SOURCES attempts_test.cpp built_in_rules_test.cpp config_test.cpp history_test.cpp rules_test.cpp
                     runs_test.cpp scale_log_test.cpp serve_test.cpp trends_test.cpp
             LINK monitor_history_fixture)
