# These need the GNU linker's --wrap, glibc and /proc.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

# The program links it for the faults, and vkern opens it as its Vulkan loader.
add_library(failing_vulkan SHARED fault.c failing_vulkan.c)
target_include_directories(failing_vulkan SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
target_compile_definitions(failing_vulkan PRIVATE _GNU_SOURCE)
target_compile_options(failing_vulkan PRIVATE -Wno-unused-parameter)
target_link_libraries(failing_vulkan PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

set(shared_scenes scene.c array_scenes.c network_scenes.c)
set(commands ${tuner_sources})
list(FILTER commands EXCLUDE REGEX "/main.c$")
vkern_add_program(sweep sweep.c failing_memory.c failing_disk.c stage.c device_scenes.c
                  file_scenes.c embedding_scenes.c ${shared_scenes} ${commands})
target_link_libraries(sweep PRIVATE vkern_cli vkern_objects failing_vulkan)
foreach(function malloc calloc realloc strdup getcwd realpath free
                 fwrite fflush fclose fsync rename mkdir)
  target_link_options(sweep PRIVATE LINKER:--wrap=${function})
endforeach()

vkern_add_program(threads threads.c fault.c ${shared_scenes})
target_link_libraries(threads PRIVATE vkern_objects)
set(programs sweep threads)

# `cmake --build build --target check_threads` compiles the library's C once more, under
# ThreadSanitizer and without optimizing, and takes the shaders from the usual build.
if(NOT VKERN_SANITIZE)
  add_executable(watched_threads EXCLUDE_FROM_ALL threads.c fault.c ${shared_scenes}
                 unwatched_driver.c ../c/ignore_driver_leaks.c ${library_sources} ${profile_source})
  target_include_directories(watched_threads PRIVATE
                             $<TARGET_PROPERTY:vkern_objects,INCLUDE_DIRECTORIES>)
  target_compile_definitions(watched_threads PRIVATE
                             $<TARGET_PROPERTY:vkern_objects,COMPILE_DEFINITIONS>)
  target_compile_options(watched_threads PRIVATE -fsanitize=thread -O0 -g1)
  target_link_options(watched_threads PRIVATE -fsanitize=thread)
  target_link_libraries(watched_threads PRIVATE ${system_libraries}
                        "$<FILTER:$<TARGET_OBJECTS:vkern_objects>,INCLUDE,/shaders/[^/]*$>")
  set_target_properties(watched_threads PROPERTIES ENABLE_EXPORTS ON)
  add_dependencies(watched_threads vkern_objects)
  list(APPEND programs watched_threads)
  add_custom_target(
    check_threads
    COMMAND ${CMAKE_COMMAND} -E rm -f threads.db threads.db-journal
    COMMAND ${CMAKE_COMMAND} -E env VKERN_DB=threads.db VKERN_CACHE=off
            $<TARGET_FILE:watched_threads>
    USES_TERMINAL VERBATIM)
endif()

foreach(program IN LISTS programs)
  target_compile_definitions(${program} PRIVATE _GNU_SOURCE)
  vkern_add_kernel(${program} ../kernels/axpy.json)
  vkern_add_kernel(${program} ../kernels/pick.json)
endforeach()
