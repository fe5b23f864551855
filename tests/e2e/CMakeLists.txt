find_package(nlohmann_json REQUIRED)

monitor_test(
  e2e_test ALONE
  SOURCES daemon_test.cpp dtypes_test.cpp fault_test.cpp freeing_test.cpp guard_test.cpp hand_off_test.cpp
          outcome_test.cpp rig.cpp
  LINK monitor::monitor monitor_query monitor_protocol nlohmann_json::nlohmann_json)
add_dependencies(e2e_test monitorctl monitord monitor-demo)
if(MONITOR_CUDA)
  target_sources(e2e_test PRIVATE gpu_rig.cpp stream_test.cpp chunks_test.cpp gpu_chunks.cpp)
  set_source_files_properties(chunks_test.cpp PROPERTIES COMPILE_DEFINITIONS RIG=Gpu)
  target_link_libraries(e2e_test PRIVATE monitor_cuda monitor_worker)
endif()
