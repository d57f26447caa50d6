add_library(poor_device MODULE layer.c features.c memory.c properties.c shaders.c
            watchdog.c)
# The library's editor of SPIR-V, with what that needs.
add_library(layer_editor OBJECT)
foreach(source base/error base/list base/table base/text spirv/rewrite/editor spirv/spirv)
  target_sources(layer_editor PRIVATE ${PROJECT_SOURCE_DIR}/lib/${source}.c)
endforeach()
# clang-tidy loses track of a va_list in a file that it reads twice.
set_target_properties(layer_editor PROPERTIES POSITION_INDEPENDENT_CODE ON
                      EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(layer_editor PUBLIC ${PROJECT_SOURCE_DIR}/lib
                           ${PROJECT_SOURCE_DIR}/lib/include)
target_include_directories(layer_editor SYSTEM PUBLIC ${VULKAN_INCLUDE_DIR})
target_compile_definitions(layer_editor PUBLIC _GNU_SOURCE VKERN_VERSION_TEXT="")
target_compile_options(poor_device PRIVATE -fno-strict-aliasing) # Chains are walked by their heads.
target_link_libraries(poor_device PRIVATE layer_editor Threads::Threads m)
target_link_options(poor_device PRIVATE LINKER:-Bsymbolic) # A program has those names too.
configure_file(poor_device.json poor_device.json COPYONLY)

vkern_add_program(probe probe.c)
target_link_libraries(probe PRIVATE vkern_objects)
