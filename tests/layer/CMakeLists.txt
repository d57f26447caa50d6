add_library(poor_device MODULE layer.c features.c memory.c properties.c watchdog.c)
target_include_directories(poor_device PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_include_directories(poor_device SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
target_compile_definitions(poor_device PRIVATE _GNU_SOURCE)
target_compile_options(poor_device PRIVATE -fno-strict-aliasing) # Chains are walked by their heads.
target_link_libraries(poor_device PRIVATE Threads::Threads)
configure_file(poor_device.json poor_device.json COPYONLY)

vkern_add_program(probe probe.c)
target_link_libraries(probe PRIVATE vkern_objects)
