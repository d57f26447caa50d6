# Run by `cmake -P`: compiles SOURCE into the words of a C array in OUTPUT, unless STORE has them.
# They go by the compiler's VERSION, the FLAGS and the text with all its INCLUDES.
cmake_minimum_required(VERSION 3.20)

separate_arguments(FLAGS)
set(compile "${GLSLC}" ${FLAGS} -I "${INCLUDES}" -I "${GENERATED}" "${SOURCE}")
execute_process(COMMAND ${compile} -E OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "#line [^\n]*" "" text "${text}") # These name the checkout.
string(SHA256 key "${VERSION} ${FLAGS} ${text}")

set(stored "${STORE}/${key}.inc")
if(NOT EXISTS "${stored}")
  # Another build may be reading or writing it.
  string(SHA256 writer "${OUTPUT}")
  file(MAKE_DIRECTORY "${STORE}")
  execute_process(COMMAND ${compile} -mfmt=num -o "${stored}.${writer}" COMMAND_ERROR_IS_FATAL ANY)
  file(RENAME "${stored}.${writer}" "${stored}")
endif()
file(READ "${stored}" words)
file(WRITE "${OUTPUT}" "${words}")
