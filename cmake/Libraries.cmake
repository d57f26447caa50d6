# The shared and the static library. Each shows only vkern_*.
add_library(vkern SHARED $<TARGET_OBJECTS:vkern_objects>)
set_target_properties(vkern PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
if(NOT APPLE AND NOT WIN32)
  target_link_options(vkern PRIVATE
                      "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map")
endif()

# Hidden symbols still clash with a program's own in a static link. So the objects are joined into
# one, in which all other names are then made local.
set(joined ${PROJECT_BINARY_DIR}/vkern_joined.o)
if(APPLE) # Its linker does both.
  list(TRANSFORM CMAKE_OSX_ARCHITECTURES PREPEND "-arch;" OUTPUT_VARIABLE architectures)
  set(join ${CMAKE_C_COMPILER} ${architectures} -nostdlib)
  set(localize ${CMAKE_COMMAND} -E true)
else()
  set(join ${CMAKE_LINKER})
  # With .drectve, a Windows program that links this would export it too.
  set(localize ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=vkern_* --remove-section=.drectve)
endif()
add_custom_command(
  OUTPUT ${joined}
  COMMAND ${join} -r -o ${joined} $<TARGET_OBJECTS:vkern_objects>
  COMMAND ${localize} ${joined}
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
