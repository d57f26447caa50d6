# Writes what follows from each FUNCTION in the table of elementwise operations: the shaders' list of
# routines, and the Python functions that _elementwise.py does not name itself.
set(generated ${PROJECT_BINARY_DIR}/generated)

function(vkern_write_functions table module)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table} ${module})
  file(READ ${table} rows)
  file(READ ${module} named)
  set(pattern "\nFUNCTION\\([A-Z0-9_]+, ([a-z0-9_]+), ([12]),")
  string(REGEX MATCHALL "${pattern}" rows "${rows}")
  set(makers none unary binary)
  foreach(row IN LISTS rows)
    string(REGEX MATCH "${pattern}" row "${row}")
    set(name ${CMAKE_MATCH_1})
    list(GET makers ${CMAKE_MATCH_2} maker)
    string(APPEND routines " FUNCTION_OF_${CMAKE_MATCH_2}(${name}, type)")
    if(NOT named MATCHES "\"${name}\"")
      string(APPEND names "\"${name}\", ")
      string(APPEND functions "${name} = ${maker}(\"${name}\")\n")
    endif()
  endforeach()
  file(CONFIGURE OUTPUT ${generated}/table_functions.glsl
       CONTENT "#define TABLE_FUNCTIONS(type)${routines}\n")
  file(CONFIGURE OUTPUT ${generated}/_table_functions.py
       CONTENT "from ._elementwise import binary, unary\n\n__all__ = [${names}]\n\n${functions}")
endfunction()

vkern_write_functions(${PROJECT_SOURCE_DIR}/lib/kernels/expression/op_table.h
                      ${PROJECT_SOURCE_DIR}/python/vkern/_elementwise.py)
