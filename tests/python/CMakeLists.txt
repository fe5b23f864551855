# scripts/run_tests.py counts the cases in the report. Alone, since some of them time the daemon or use the GPU.
add_test(NAME pytest COMMAND Python::Interpreter -m pytest -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}
                             --junit-xml ${PROJECT_BINARY_DIR}/pytest-results.xml)
set(search_paths PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin
                 PYTHONPATH=path_list_prepend:${PROJECT_BINARY_DIR}/python)
set_tests_properties(pytest PROPERTIES TIMEOUT 900 RUN_SERIAL ON ENVIRONMENT_MODIFICATION "${search_paths}")
