file(GLOB sources CONFIGURE_DEPENDS test_*.c list_definitions.c list_variants.c tune_here.c)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  vkern_add_program(${name} ${source})
  target_link_libraries(${name} PRIVATE vkern_objects)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
endforeach()

# The Python tests take their SPIR-V from here too, so they need no glslc.
vkern_add_kernel(tune_here ../kernels/axpy.json)
vkern_add_kernel(tune_here ../kernels/pick.json)
vkern_add_kernel(tune_here ../kernels/row_sums.json)

add_library(faulty_vulkan MODULE faulty_vulkan.c faulty_statistics.c)
target_compile_options(faulty_vulkan PRIVATE -fno-strict-aliasing) # Chains are walked by their heads.
target_include_directories(faulty_vulkan SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
target_compile_definitions(faulty_vulkan PRIVATE _GNU_SOURCE)
target_link_libraries(faulty_vulkan PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
