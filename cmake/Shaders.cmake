# Compiles each shaders/NAME.comp, and defines `const gpu_shader shader_NAME` over its SPIR-V.
function(vkern_embed_shaders sources_variable)
  set(folder ${PROJECT_BINARY_DIR}/shaders)
  file(GLOB includes CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/shaders/include/*.glsl)
  foreach(template IN LISTS ARGN)
    get_filename_component(name ${template} NAME_WE)
    add_custom_command(
      OUTPUT ${folder}/${name}.inc
      COMMAND ${GLSLC} --target-env=vulkan1.2 -O -Werror -mfmt=num
              -I ${PROJECT_SOURCE_DIR}/shaders/include -o ${folder}/${name}.inc ${template}
      DEPENDS ${template} ${includes}
      COMMENT "Compiling shader ${name}"
      VERBATIM)
    configure_file(${PROJECT_SOURCE_DIR}/cmake/shader.c.in ${folder}/${name}.c @ONLY)
    list(APPEND sources ${folder}/${name}.c ${folder}/${name}.inc)
  endforeach()
  set(${sources_variable} ${sources} PARENT_SCOPE)
endfunction()
