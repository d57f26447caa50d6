include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS vktune vkbench)
install(TARGETS vkern vkern_static EXPORT vkern INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY lib/include/vkern TYPE INCLUDE)
install(DIRECTORY bench/workloads DESTINATION ${CMAKE_INSTALL_DATADIR}/vkern)
install(FILES LICENSE TYPE DOC RENAME copyright) # as Debian names it

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/vkern)
install(EXPORT vkern NAMESPACE vkern:: FILE vkernTargets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(vkernConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/vkernConfig.cmake cmake/Embed.cmake
              ${PROJECT_BINARY_DIR}/vkernConfigVersion.cmake
        DESTINATION ${package_folder})

# Paths count from the file itself, so that `cmake --install --prefix` and moving both work.
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/vkern.pc.in vkern.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/vkern.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
