foreach(example matmul digits programs layers)
  vkern_add_program(example_${example} examples/${example}.c)
  target_link_libraries(example_${example} PRIVATE vkern::vkern)
endforeach()

# It calls Vulkan itself, and so links the loader, which vkern does not need in order to build.
add_library(example_embedding_objects OBJECT examples/embedding.c)
target_include_directories(example_embedding_objects SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
target_link_libraries(example_embedding_objects PUBLIC vkern::vkern)
find_library(VULKAN_LIBRARY NAMES vulkan libvulkan.so.1 vulkan-1 HINTS $ENV{VULKAN_SDK}/lib)
if(VULKAN_LIBRARY)
  vkern_add_program(example_embedding)
  target_link_libraries(example_embedding PRIVATE example_embedding_objects ${VULKAN_LIBRARY})
endif()

vkern_add_program(example_kernel examples/kernel/main.c)
vkern_add_kernel(example_kernel examples/kernel/blur.json)
target_link_libraries(example_kernel PRIVATE vkern::vkern)
