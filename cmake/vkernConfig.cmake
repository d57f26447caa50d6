# Defines vkern::vkern and vkern::vkern_static, which alone needs these packages, and
# vkern_add_kernel.
find_package(Threads QUIET)
find_package(SQLite3 QUIET)
include(${CMAKE_CURRENT_LIST_DIR}/vkernTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/Embed.cmake)
