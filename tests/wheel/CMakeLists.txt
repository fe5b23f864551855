add_test(NAME "a wheel installs and watches a training"
         COMMAND Python::Interpreter -m pytest -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties("a wheel installs and watches a training"
                     PROPERTIES TIMEOUT 300 ENVIRONMENT MONITOR_BUILD=${PROJECT_BINARY_DIR})
