foreach(example matmul digits)
  vkern_add_program(example_${example} examples/${example}.c)
  target_link_libraries(example_${example} PRIVATE vkern::vkern)
endforeach()

vkern_add_program(example_kernel examples/kernel/main.c)
vkern_add_kernel(example_kernel examples/kernel/blur.json)
target_link_libraries(example_kernel PRIVATE vkern::vkern)
