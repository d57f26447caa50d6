# These need the GNU linker's --wrap, glibc and /proc.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()
add_compile_definitions(_GNU_SOURCE)

# The sweep links it for the faults, and vkern opens it as its Vulkan loader.
add_library(failing_vulkan SHARED fault.c failing_vulkan.c)
target_include_directories(failing_vulkan SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
target_compile_options(failing_vulkan PRIVATE -Wno-unused-parameter)
target_link_libraries(failing_vulkan PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

function(add_test_kernels target)
  vkern_add_kernel(${target} ../kernels/axpy.json)
  vkern_add_kernel(${target} ../kernels/pick.json)
endfunction()

set(scene_sources scene.c array_scenes.c network_scenes.c)
add_library(scenes OBJECT ${scene_sources})
add_test_kernels(scenes)
target_include_directories(scenes INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/scenes_kernels)
target_link_libraries(scenes PRIVATE vkern_objects)

# Files that are compiled a second time stay out of the list that the linter goes through.
list(FILTER tuner_sources EXCLUDE REGEX "/main.c$")
add_library(tuner_commands OBJECT ${tuner_sources})
target_link_libraries(tuner_commands PRIVATE vkern_objects)
set_target_properties(tuner_commands PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

vkern_add_program(sweep sweep.c failing_memory.c failing_disk.c stage.c device_scenes.c
                  file_scenes.c embedding_scenes.c)
target_link_libraries(sweep PRIVATE scenes tuner_commands vkern_cli vkern_objects failing_vulkan)
# The linker also wraps what shared libraries call, and then refuses a wrapper that is hidden.
set_target_properties(sweep PROPERTIES C_VISIBILITY_PRESET default)
foreach(function malloc calloc realloc strdup getcwd realpath free
                 fwrite fflush fclose fsync rename mkdir)
  target_link_options(sweep PRIVATE LINKER:--wrap=${function})
endforeach()

vkern_add_program(threads threads.c fault.c)
target_link_libraries(threads PRIVATE scenes vkern_objects)

if(VKERN_SANITIZE)
  return()
endif()

# `cmake --build build --target check_threads` compiles the library's C once more, under
# ThreadSanitizer and without optimizing, and takes the shaders from the usual build.
add_library(unwatched_driver OBJECT EXCLUDE_FROM_ALL unwatched_driver.c)
add_executable(watched_threads EXCLUDE_FROM_ALL threads.c fault.c ${scene_sources}
               ../c/ignore_driver_leaks.c ${library_sources} ${profile_source})
add_test_kernels(watched_threads)
target_include_directories(watched_threads PRIVATE
                           $<TARGET_PROPERTY:vkern_objects,INCLUDE_DIRECTORIES>)
target_compile_definitions(watched_threads PRIVATE
                           $<TARGET_PROPERTY:vkern_objects,COMPILE_DEFINITIONS>)
target_compile_options(watched_threads PRIVATE -fsanitize=thread -O0 -g1)
target_link_options(watched_threads PRIVATE -fsanitize=thread)
target_link_libraries(watched_threads PRIVATE unwatched_driver ${system_libraries}
                      "$<FILTER:$<TARGET_OBJECTS:vkern_objects>,INCLUDE,/shaders/[^/]*$>")
set_target_properties(watched_threads PROPERTIES ENABLE_EXPORTS ON EXPORT_COMPILE_COMMANDS OFF)
add_dependencies(watched_threads vkern_objects)
add_custom_target(
  check_threads
  COMMAND ${CMAKE_COMMAND} -E rm -f threads.db threads.db-journal
  COMMAND ${CMAKE_COMMAND} -E env VKERN_DB=threads.db VKERN_CACHE=off
          $<TARGET_FILE:watched_threads>
  USES_TERMINAL VERBATIM)
