# Finds out whether glslc and the Vulkan headers know cooperative matrices, and sets
# VKERN_HAS_GPU_MATRIX_F16 and VKERN_HAS_GPU_MATRIX_BF16. It asks at every configuration, since
# either tool may have been replaced.
function(vkern_probe_matrix_units feature glsl_extension type vulkan_extension)
  set(probe ${PROJECT_BINARY_DIR}/probes/${feature}.comp)
  file(WRITE ${probe} "#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension ${glsl_extension} : require
coopmat<${type}, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA> matrix;
void main() {}
")
  execute_process(COMMAND ${GLSLC} --target-env=vulkan1.2 -O -o ${probe}.spv ${probe}
                  RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  file(STRINGS ${VULKAN_INCLUDE_DIR}/vulkan/vulkan_core.h declared
       REGEX "^#define ${vulkan_extension} 1")
  if(failed OR NOT declared)
    message(STATUS "vkern: ${GLSLC} or the headers in ${VULKAN_INCLUDE_DIR} predate "
                   "${vulkan_extension}, so the kernels that need it are left out")
    set(VKERN_HAS_${feature} 0 PARENT_SCOPE)
  else()
    set(VKERN_HAS_${feature} 1 PARENT_SCOPE)
  endif()
endfunction()

vkern_probe_matrix_units(GPU_MATRIX_F16 GL_EXT_shader_explicit_arithmetic_types_float16 float16_t
                         VK_KHR_cooperative_matrix)
vkern_probe_matrix_units(GPU_MATRIX_BF16 GL_EXT_bfloat16 bfloat16_t VK_KHR_shader_bfloat16)
