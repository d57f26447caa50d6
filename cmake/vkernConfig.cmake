# Defines vkern::vkern and vkern::vkern_static. Only the static one needs these packages.
find_package(Threads QUIET)
find_package(SQLite3 QUIET)
include(${CMAKE_CURRENT_LIST_DIR}/vkernTargets.cmake)
