# The `product` target, which is all but tests and benchmarks, and the installation.
include(CMakePackageConfigHelpers)

set(programs monitord monitorctl)
if(MONITOR_GUI)
  list(APPEND programs monitor-gui)
endif()
add_custom_target(product DEPENDS monitor ${programs} $<TARGET_NAME_IF_EXISTS:monitor-demo>)

# Not GNUInstallDirs' choice: the library looks for monitord in ../bin, which lib/<triplet> would break.
set(package_dir lib/cmake/monitor)
set_target_properties(${programs} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${programs} RUNTIME DESTINATION bin)
install(TARGETS monitor EXPORT monitor LIBRARY DESTINATION lib)
install(DIRECTORY libmonitor/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY configs DESTINATION share/monitor)
install(FILES LICENSE gui/FONT-LICENSE DESTINATION share/monitor)

# The library's interface is C and needs no other package, so the exported targets are the whole config.
install(EXPORT monitor NAMESPACE monitor:: FILE monitorConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(monitorConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/monitorConfigVersion.cmake DESTINATION ${package_dir})
