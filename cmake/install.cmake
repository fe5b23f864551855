# The `product` target, which is all but tests and benchmarks, and the installation.
include(CMakePackageConfigHelpers)

set(programs monitord monitorctl)
if(MONITOR_GUI)
  list(APPEND programs monitor-gui)
endif()
add_custom_target(product DEPENDS monitor ${programs} $<TARGET_NAME_IF_EXISTS:monitor-demo>
                                  $<TARGET_NAME_IF_EXISTS:monitor_python>)

# Not GNUInstallDirs' choice: the library looks for monitord in ../bin, which lib/<triplet> would break.
set(package_dir lib/cmake/monitor)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME programs)
set_target_properties(${programs} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${programs} RUNTIME DESTINATION bin)
install(DIRECTORY configs DESTINATION share/monitor)
install(FILES gui/FONT-LICENSE DESTINATION share/monitor)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME libraries)
install(FILES LICENSE DESTINATION share/monitor)
install(TARGETS monitor EXPORT monitorTargets LIBRARY DESTINATION lib)
install(DIRECTORY libmonitor/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT monitorTargets NAMESPACE monitor:: DESTINATION ${package_dir})

foreach(part core cpu cuda kernels)
  if(TARGET monitor_${part})
    set_target_properties(monitor_${part} PROPERTIES EXPORT_NAME ${part})
    install(TARGETS monitor_${part} EXPORT kernelsTargets ARCHIVE DESTINATION lib
            INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  endif()
endforeach()
install(EXPORT kernelsTargets NAMESPACE monitor:: DESTINATION ${package_dir})
configure_file(cmake/install_headers.cmake.in install_headers.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/install_headers.cmake)

configure_file(cmake/monitorConfig.cmake.in monitorConfig.cmake @ONLY)
write_basic_package_version_file(monitorConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/monitorConfig.cmake ${PROJECT_BINARY_DIR}/monitorConfigVersion.cmake
        DESTINATION ${package_dir})
