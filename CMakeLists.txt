cmake_minimum_required(VERSION 3.20)

file(STRINGS lib/include/vkern/base.h version_lines REGEX "define VKERN_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts . version)
project(vkern VERSION ${version} LANGUAGES C
        DESCRIPTION "Vulkan compute kernels that are tuned to the GPU they run on")

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" is_top_level)
option(VKERN_BUILD_TESTS "Build the C tests and the examples" ${is_top_level})
option(VKERN_INSTALL "Take part in cmake --install" ${is_top_level})
set(VKERN_BUILD_PYTHON AUTO CACHE STRING "Build the Python package: ON, OFF, or AUTO if it can be")
option(VKERN_WERROR "Treat warnings as errors" OFF)
set(VKERN_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(is_top_level AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON) # A build tree can be tested on another machine.
if(is_top_level)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wno-sign-conversion -Wmissing-prototypes
                    $<$<C_COMPILER_ID:GNU>:-Wshadow=local>
                    $<$<C_COMPILER_ID:Clang,AppleClang>:-Wno-enum-float-conversion>
                    $<$<BOOL:${VKERN_WERROR}>:-Werror>)
# Whatever a parent project or a packager asks for: NaNs and roundings matter here, and the static
# library's symbols are edited.
add_compile_options(-fno-fast-math -ffp-contract=off -fno-lto)
# GCC for x86 clears and copies small structs by string instructions, which are slow to start.
include(CheckCCompilerFlag)
check_c_compiler_flag(-mstringop-strategy=libcall VKERN_HAS_STRINGOP_STRATEGY)
add_compile_options($<$<BOOL:${VKERN_HAS_STRINGOP_STRATEGY}>:-mstringop-strategy=libcall>)
if(VKERN_SANITIZE)
  add_compile_options(-fsanitize=${VKERN_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${VKERN_SANITIZE})
endif()

include(cmake/Dependencies.cmake)
include(cmake/Systems.cmake)
include(cmake/MatrixUnits.cmake)
include(cmake/Shaders.cmake)
include(cmake/Embed.cmake)
include(cmake/Profiles.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS lib/*.c db/*.c)
list(FILTER library_sources EXCLUDE REGEX "${other_systems_sources}")
file(GLOB_RECURSE shader_templates CONFIGURE_DEPENDS shaders/*.comp)
vkern_embed_shaders(shader_sources ${shader_templates})
vkern_embed_profiles(profile_source)

# The commands and the C tests link these objects, and so reach what the libraries hide.
add_library(vkern_objects OBJECT ${library_sources} ${shader_sources} ${profile_source})
target_include_directories(vkern_objects PUBLIC lib/include lib .)
target_include_directories(vkern_objects SYSTEM PUBLIC ${VULKAN_INCLUDE_DIR} ${CJSON_INCLUDE_DIR})
target_compile_definitions(vkern_objects PUBLIC ${system_definitions}
                           PRIVATE VKERN_BUILDING _GNU_SOURCE VKERN_VERSION_TEXT="${version}"
                           HAS_MATRIX_F16=${VKERN_HAS_GPU_MATRIX_F16}
                           HAS_MATRIX_BF16=${VKERN_HAS_GPU_MATRIX_BF16})
target_link_libraries(vkern_objects PUBLIC ${system_libraries})

include(cmake/Libraries.cmake)

function(vkern_add_program name)
  add_executable(${name} ${ARGN})
  if(VKERN_SANITIZE)
    target_sources(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests/c/ignore_driver_leaks.c)
  endif()
endfunction()

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
file(GLOB tuner_sources CONFIGURE_DEPENDS tuner/*.c)
file(GLOB_RECURSE bench_sources CONFIGURE_DEPENDS bench/*.c)
add_library(vkern_cli OBJECT ${cli_sources})
vkern_add_program(vktune ${tuner_sources})
vkern_add_program(vkbench ${bench_sources})
target_link_libraries(vkern_cli PRIVATE vkern_objects)
target_link_libraries(vktune PRIVATE vkern_cli vkern_objects)
target_link_libraries(vkbench PRIVATE vkern_cli vkern_objects)

include(cmake/Python.cmake)
if(VKERN_INSTALL AND NOT SKBUILD)
  include(cmake/Install.cmake)
  if(is_top_level AND CMAKE_SYSTEM_NAME STREQUAL Linux)
    include(cmake/Debian.cmake)
  endif()
endif()

if(VKERN_BUILD_TESTS)
  file(GLOB test_lists CONFIGURE_DEPENDS tests/*/CMakeLists.txt)
  if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
    set(test_lists tests/os/CMakeLists.txt) # The others call Linux themselves.
  endif()
  foreach(list IN LISTS test_lists)
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
  include(examples/Examples.cmake)
endif()
