# These need the GNU linker's --wrap, glibc and /proc.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

# The program links it for the faults, and vkern opens it as its Vulkan loader.
add_library(failing_vulkan SHARED fault.c failing_vulkan.c)
target_include_directories(failing_vulkan SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
target_compile_definitions(failing_vulkan PRIVATE _GNU_SOURCE)
target_compile_options(failing_vulkan PRIVATE -Wno-unused-parameter)
target_link_libraries(failing_vulkan PRIVATE ${CMAKE_DL_LIBS})

set(shared_scenes scene.c array_scenes.c network_scenes.c)
set(commands ${tuner_sources})
list(FILTER commands EXCLUDE REGEX "/main.c$")
vkern_add_program(sweep sweep.c failing_memory.c failing_disk.c stage.c device_scenes.c
                  file_scenes.c ${shared_scenes} ${commands})
target_link_libraries(sweep PRIVATE vkern_cli vkern_objects failing_vulkan)
target_compile_definitions(sweep PRIVATE _GNU_SOURCE)
foreach(function malloc calloc realloc strdup getcwd realpath free
                 fwrite fflush fclose fsync rename mkdir)
  target_link_options(sweep PRIVATE LINKER:--wrap=${function})
endforeach()
vkern_add_kernel(sweep ../kernels/axpy.json)
vkern_add_kernel(sweep ../kernels/pick.json)
