# Compiles each shaders/FAMILY/NAME.comp, and defines `const gpu_shader shader_NAME` over its SPIR-V.
#
# A template with a line such as "// Builds: 16 32" is compiled once for each word, as
# shader_NAME_16 and so on. The table says what a word defines, and what it needs of a device.
# One with the line "// Folded" stays as it is written, for lib/spirv/fold/.
include(${CMAKE_CURRENT_LIST_DIR}/Functions.cmake)

set(VKERN_SHADER_CACHE ${PROJECT_BINARY_DIR}/shader-cache CACHE PATH
    "A folder for compiled shaders, which build trees may share")
execute_process(COMMAND ${GLSLC} --version OUTPUT_VARIABLE glslc_version)
string(SHA256 glslc_version "${glslc_version}")

set(build_8 "-DELEMENT_BITS=8" 0)
set(build_16 "-DELEMENT_BITS=16" GPU_STORAGE_16)
set(build_32 "-DELEMENT_BITS=32" 0)
set(build_64 "-DELEMENT_BITS=64" GPU_FLOAT_64)
set(build_i32 "-DELEMENT_BITS=32 -DINTEGERS" 0)
set(build_f16 "-DELEMENT_BITS=16 -DMATRIX_F16" GPU_MATRIX_F16)
set(build_bf16 "-DELEMENT_BITS=16 -DMATRIX_BF16" GPU_MATRIX_BF16)

function(vkern_embed_shader template name build)
  list(GET build_${build} 0 macros)
  list(GET build_${build} 1 needs)
  set(stem ${PROJECT_BINARY_DIR}/shaders/${name})
  if(needs MATCHES "^GPU_MATRIX" AND NOT VKERN_HAS_${needs})
    configure_file(${PROJECT_SOURCE_DIR}/cmake/shader_left_out.c.in ${stem}.c @ONLY)
    set(sources ${sources} ${stem}.c PARENT_SCOPE)
    return()
  endif()
  add_custom_command(
    OUTPUT ${stem}.inc
    COMMAND ${CMAKE_COMMAND} -DGLSLC=${GLSLC} -DVERSION=${glslc_version}
            "-DFLAGS=--target-env=vulkan1.2 ${optimization} -Werror ${macros}"
            -DINCLUDES=${PROJECT_SOURCE_DIR}/shaders/include -DGENERATED=${generated}
            -DSOURCE=${template}
            -DSTORE=${VKERN_SHADER_CACHE} -DOUTPUT=${stem}.inc
            -P ${PROJECT_SOURCE_DIR}/cmake/CompileShader.cmake
    DEPENDS ${template} ${includes} ${generated}/table_functions.glsl ${GLSLC}
    COMMENT "Compiling shader ${name}"
    VERBATIM)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/shader.c.in ${stem}.c @ONLY)
  set(sources ${sources} ${stem}.c ${stem}.inc PARENT_SCOPE)
endfunction()

function(vkern_embed_shaders sources_variable)
  file(GLOB_RECURSE includes CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/shaders/include/*.glsl)
  set(sources)
  foreach(template IN LISTS ARGN)
    get_filename_component(name ${template} NAME_WE)
    file(STRINGS ${template} line REGEX "^// Builds: ")
    string(REGEX MATCHALL "(bf|f|i)?[0-9]+" builds "${line}")
    file(STRINGS ${template} is_folded REGEX "^// Folded$")
    set(optimization -O)
    if(is_folded)
      set(optimization -O0)
    endif()
    list(LENGTH is_folded is_folded)
    foreach(build IN LISTS builds)
      vkern_embed_shader(${template} ${name}_${build} ${build})
    endforeach()
    if(NOT builds)
      vkern_embed_shader(${template} ${name} 32)
    endif()
  endforeach()
  set(${sources_variable} ${sources} PARENT_SCOPE)
endfunction()
