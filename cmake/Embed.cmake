cmake_policy(VERSION 3.20)

# Sets `variable` to a file's bytes and a final zero, as the items of a C array. CMake runs again
# when the file changes.
function(vkern_read_as_c_bytes variable file)
  file(READ "${file}" digits HEX)
  string(REGEX REPLACE "(................................)" "\\1\n" digits "${digits}")
  string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${digits}00")
  set(${variable} "${bytes}" PARENT_SCOPE)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
endfunction()

# vkern_add_kernel(TARGET FILE.json) compiles the shader that the file describes, and embeds both in
# the target. For a kernel named NAME, "NAME_kernel.h" then declares `const vkern_kernel NAME_kernel`.
function(vkern_add_kernel target file)
  find_program(GLSLC glslc HINTS $ENV{VULKAN_SDK}/bin REQUIRED)
  get_filename_component(file "${file}" ABSOLUTE)
  get_filename_component(folder "${file}" DIRECTORY)
  file(READ "${file}" text)
  string(FIND "${text}" "{" start) # CMake's parser takes no byte-order mark.
  if(start GREATER 0)
    string(SUBSTRING "${text}" ${start} -1 text)
  endif()
  foreach(field name source)
    string(JSON ${field} ERROR_VARIABLE fault GET "${text}" ${field})
    if(fault)
      message(FATAL_ERROR "${file}: cannot read \"${field}\": ${fault}")
    endif()
  endforeach()
  if(NOT name MATCHES "^[a-z][a-z0-9_]*$")
    message(FATAL_ERROR "${file}: \"name\" must be lower-case letters, digits and underscores")
  endif()
  get_filename_component(source "${source}" ABSOLUTE BASE_DIR "${folder}")
  vkern_read_as_c_bytes(description "${file}")

  set(made "${CMAKE_CURRENT_BINARY_DIR}/${target}_kernels")
  set(stem "${made}/${name}_kernel")
  # The flags are those of vktune, so that both get the same SPIR-V.
  set(compile ${GLSLC} --target-env=vulkan1.2 -O -fshader-stage=compute "${source}")
  add_custom_command(
    OUTPUT "${stem}.inc" "${stem}.spv"
    COMMAND ${compile} -mfmt=num -MD -MF "${stem}.d" -o "${stem}.inc"
    COMMAND ${compile} -o "${stem}.spv"
    DEPENDS "${source}"
    DEPFILE "${stem}.d"
    COMMENT "Compiling kernel ${name}"
    VERBATIM)
  file(CONFIGURE OUTPUT "${stem}.h" @ONLY CONTENT [[
#include <vkern/kernel.h>

VKERN_LINKAGE const vkern_kernel @name@_kernel;
]])
  file(CONFIGURE OUTPUT "${stem}.c" @ONLY CONTENT [[
#include "@name@_kernel.h"

static const unsigned char description[] = {
@description@};

static const uint32_t spirv[] = {
#include "@name@_kernel.inc"
};

const vkern_kernel @name@_kernel = {sizeof(vkern_kernel), (const char *)description, spirv,
                                    sizeof spirv};
]])
  if(NOT CMAKE_C_COMPILER_LOADED)
    set_source_files_properties("${stem}.c" TARGET_DIRECTORY ${target} PROPERTIES LANGUAGE CXX)
  endif()
  target_sources(${target} PRIVATE "${stem}.c" "${stem}.inc")
  target_include_directories(${target} PRIVATE "${made}")
endfunction()
