add_library(poor_device MODULE layer.c features.c memory.c properties.c shaders.c
            watchdog.c)
# The library's editor of SPIR-V, with what that needs.
foreach(source base/error base/list base/table base/text gpu/rewrite/editor gpu/spirv)
  target_sources(poor_device PRIVATE ${PROJECT_SOURCE_DIR}/lib/${source}.c)
endforeach()
target_include_directories(poor_device PRIVATE ${PROJECT_SOURCE_DIR}/lib
                           ${PROJECT_SOURCE_DIR}/lib/include)
target_include_directories(poor_device SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
target_compile_definitions(poor_device PRIVATE _GNU_SOURCE VKERN_VERSION_TEXT="")
target_compile_options(poor_device PRIVATE -fno-strict-aliasing) # Chains are walked by their heads.
target_link_libraries(poor_device PRIVATE Threads::Threads m)
target_link_options(poor_device PRIVATE LINKER:-Bsymbolic) # A program has those names too.
configure_file(poor_device.json poor_device.json COPYONLY)

vkern_add_program(probe probe.c)
target_link_libraries(probe PRIVATE vkern_objects)
