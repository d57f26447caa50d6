# libvkern.so and libvkern.a. Each shows only vkern_*.
add_library(vkern SHARED $<TARGET_OBJECTS:vkern_objects>)
set_target_properties(vkern PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_link_options(vkern PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)

# Hidden symbols still clash with a program's own in a static link. So the objects are joined into
# one, in which all other names are then made local.
set(joined ${PROJECT_BINARY_DIR}/vkern_joined.o)
add_custom_command(
  OUTPUT ${joined}
  COMMAND ${CMAKE_LINKER} -r -o ${joined} $<TARGET_OBJECTS:vkern_objects>
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=vkern_* ${joined}
  DEPENDS vkern_objects $<TARGET_OBJECTS:vkern_objects>
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(vkern_static STATIC ${joined})
set_target_properties(vkern_static PROPERTIES OUTPUT_NAME vkern LINKER_LANGUAGE C)

foreach(library vkern vkern_static)
  target_link_libraries(${library} PRIVATE ${system_libraries})
  target_include_directories(${library} INTERFACE
                             $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib/include>)
  add_library(vkern::${library} ALIAS ${library})
endforeach()
