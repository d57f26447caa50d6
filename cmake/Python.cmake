# The Python package. The build tree holds all of it in python/vkern, and with scikit-build-core
# it is what gets installed.
if(SKBUILD)
  set(VKERN_BUILD_PYTHON ON)
elseif(NOT VKERN_BUILD_PYTHON OR (VKERN_BUILD_PYTHON STREQUAL AUTO AND NOT is_top_level))
  return()
endif()

if(WIN32 AND VKERN_BUILD_PYTHON STREQUAL AUTO)
  return()
elseif(WIN32)
  message(FATAL_ERROR "vkern's Python package does not build for Windows. Its C library does.")
endif()

find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND AND VKERN_BUILD_PYTHON STREQUAL AUTO)
  message(STATUS "vkern: no headers of Python 3.11 or later, so the Python package is left out")
  return()
endif()
vkern_require(Python_FOUND "the headers of Python 3.11 or later" python3-dev)

set(package ${PROJECT_BINARY_DIR}/python/vkern)
file(GLOB extension_sources CONFIGURE_DEPENDS python/core/*.c)
add_library(vkern_python MODULE ${extension_sources})
set_target_properties(vkern_python PROPERTIES OUTPUT_NAME _core PREFIX "" SUFFIX .abi3.so
                                              LIBRARY_OUTPUT_DIRECTORY ${package})
target_compile_definitions(vkern_python PRIVATE Py_LIMITED_API=0x030B0000)
target_include_directories(vkern_python SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_link_libraries(vkern_python PRIVATE vkern_static)
# The process may load a libvkern.so too, and the two must not mix.
if(APPLE)
  target_link_options(vkern_python PRIVATE LINKER:-exported_symbol,_PyInit__core
                      LINKER:-undefined,dynamic_lookup)
else()
  target_link_options(vkern_python PRIVATE LINKER:--exclude-libs,ALL)
endif()

if(NOT SKBUILD)
  configure_file(${generated}/_table_functions.py ${package}/_table_functions.py COPYONLY)
  file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
       python/vkern/*.py python/vkern/*.pyi python/vkern/py.typed)
  foreach(module IN LISTS modules)
    add_custom_command(
      OUTPUT ${PROJECT_BINARY_DIR}/${module}
      COMMAND ${CMAKE_COMMAND} -E copy ${PROJECT_SOURCE_DIR}/${module} ${module}
      DEPENDS ${PROJECT_SOURCE_DIR}/${module}
      VERBATIM)
  endforeach()
  list(TRANSFORM modules PREPEND ${PROJECT_BINARY_DIR}/)
  add_custom_target(vkern_python_modules ALL DEPENDS ${modules})
  return()
endif()

install(TARGETS vkern_python DESTINATION vkern)
install(FILES ${generated}/_table_functions.py DESTINATION vkern)
install(TARGETS vktune vkbench DESTINATION vkern/bin)
install(DIRECTORY bench/workloads DESTINATION vkern)

# Few machines have cJSON, so the wheel brings it along, with the notice that opens its header.
file(READ ${CJSON_INCLUDE_DIR}/cJSON.h header)
string(REGEX MATCH "Copyright[^*]*" notice "${header}")
file(WRITE ${PROJECT_BINARY_DIR}/cJSON-LICENSE.txt "  ${notice}")
install(FILES ${PROJECT_BINARY_DIR}/cJSON-LICENSE.txt DESTINATION vkern/lib)
if(NOT APPLE AND NOT CJSON_LIBRARY MATCHES "\\.a$")
  file(REAL_PATH ${CJSON_LIBRARY} shared_cjson)
  install(FILES ${shared_cjson} DESTINATION vkern/lib RENAME libcjson.so.1)
  set_target_properties(vkern_python PROPERTIES INSTALL_RPATH $ORIGIN/lib)
  set_target_properties(vktune vkbench PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
endif()
