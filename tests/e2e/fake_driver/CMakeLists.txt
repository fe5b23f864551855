# The real client with a fake driver in place of its host memory, so that chunks are tested without a GPU.
monitor_test(
  fake_driver_test ALONE
  SOURCES ../chunks_test.cpp ../rig.cpp bookkeeping_test.cpp fake_driver.cpp room_test.cpp
          "$<FILTER:$<TARGET_OBJECTS:monitor>,EXCLUDE,/host_memory>"
  LINK monitor_kernels monitor_query monitor_worker)
add_dependencies(fake_driver_test monitorctl monitord)
set_source_files_properties(../chunks_test.cpp PROPERTIES COMPILE_DEFINITIONS RIG=Cpu)
# Beside bin/, where it finds our programs, and not in it: the bundle has no room for a second copy of the kernels.
set_target_properties(fake_driver_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unbundled)
