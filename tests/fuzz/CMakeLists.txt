# Built as scripts/fuzz builds it, libFuzzer drives the program. Otherwise it replays files.
add_executable(fuzz_readers main.c problems.c kernels.c profiles.c files.c)
target_link_libraries(fuzz_readers PRIVATE vkern_cli vkern_objects)
target_compile_definitions(fuzz_readers PRIVATE _GNU_SOURCE)
if(VKERN_SANITIZE MATCHES fuzzer)
  target_compile_definitions(fuzz_readers PRIVATE WITH_LIBFUZZER)
  target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
endif()

# The commands' own readers.
add_dependencies(fuzz_readers vkbench vktune)
target_link_libraries(fuzz_readers PRIVATE
  "$<FILTER:$<TARGET_OBJECTS:vkbench>,INCLUDE,/bench/(compare|output|pictures|runs)/>"
  "$<FILTER:$<TARGET_OBJECTS:vktune>,INCLUDE,/tuner/space_file>")

vkern_add_kernel(fuzz_readers ../kernels/axpy.json)
vkern_add_kernel(fuzz_readers ../kernels/pick.json)
