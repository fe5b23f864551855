find_package(nlohmann_json REQUIRED)

monitor_test(
  libmonitor_test
  SOURCES api_test.cpp c_trainer.c protocol_test.cpp reduce_test.cpp scaler_test.cpp
  LINK monitor::monitor monitor_protocol nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
add_dependencies(libmonitor_test monitord)
target_compile_definitions(libmonitor_test PRIVATE MONITOR_RECORDED_SCALES="${CMAKE_CURRENT_SOURCE_DIR}/loss_scale.jsonl")
