monitor_library(monitor_os SOURCES folder.cpp launch.cpp machine.cpp paths.cpp PUBLIC Threads::Threads
                PRIVATE Boost::headers ${CMAKE_DL_LIBS})
