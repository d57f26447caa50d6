# The Vulkan loader is opened at run time, so only its headers are needed here.
set(oldest_sqlite 3.31)
find_package(SQLite3 ${oldest_sqlite} QUIET)
find_path(VULKAN_INCLUDE_DIR vulkan/vulkan_core.h HINTS $ENV{VULKAN_SDK}/include)
find_program(GLSLC glslc HINTS $ENV{VULKAN_SDK}/bin)
find_path(CJSON_INCLUDE_DIR cJSON.h PATH_SUFFIXES cjson)
find_library(CJSON_LIBRARY cjson)

function(vkern_require variable what package)
  if(NOT ${variable})
    message(FATAL_ERROR "Cannot find ${what}. On Debian and Ubuntu, install ${package}, "
                        "or run scripts/quickstart.")
  endif()
endfunction()

vkern_require(SQLite3_FOUND "SQLite ${oldest_sqlite} or later, with its header" libsqlite3-dev)
vkern_require(VULKAN_INCLUDE_DIR "the Vulkan headers" libvulkan-dev)
vkern_require(GLSLC "the shader compiler glslc" glslc)
vkern_require(CJSON_INCLUDE_DIR "cJSON's header" libcjson-dev)
vkern_require(CJSON_LIBRARY "cJSON" libcjson-dev)
