vkern_add_program(os_calls os_calls.c)
target_link_libraries(os_calls PRIVATE vkern_objects)

vkern_add_program(static_matmul ${PROJECT_SOURCE_DIR}/examples/matmul.c)
target_link_libraries(static_matmul PRIVATE vkern::vkern_static)
