# What differs between Linux, macOS and Windows: the sources to leave out, and what to link.
if(NOT CMAKE_C_COMPILER_ID MATCHES "GNU|Clang|IntelLLVM" OR MSVC)
  message(FATAL_ERROR "vkern needs gcc or clang; on Windows, those of MinGW-w64.")
endif()

set(system_libraries SQLite::SQLite3 ${CJSON_LIBRARY})
set(system_definitions "")
if(WIN32)
  set(other_systems_sources "/lib/os/posix/[^/]*$")
  # Microsoft's old printf knows no %zu.
  set(system_definitions __USE_MINGW_ANSI_STDIO=1 _WIN32_WINNT=0x0A00)
  add_compile_options(-Wno-float-conversion) # MinGW's isnan draws it from every double.
  list(APPEND system_libraries advapi32 shell32)
  set(static_link_flags "-ladvapi32 -lshell32")
  # No DLL of the compiler's is needed at run time, and the main thread has Linux's stack.
  add_link_options(-static-libgcc LINKER:--stack,8388608)
  return()
endif()

if(APPLE)
  set(other_systems_sources "/lib/os/(windows/[^/]*|posix/linux\\.c)$")
elseif(CMAKE_SYSTEM_NAME STREQUAL Linux)
  set(other_systems_sources "/lib/os/(windows/[^/]*|posix/macos\\.c)$")
else()
  message(FATAL_ERROR "vkern knows Linux, macOS and Windows, but not ${CMAKE_SYSTEM_NAME}.")
endif()
find_package(Threads REQUIRED)
list(APPEND system_libraries Threads::Threads ${CMAKE_DL_LIBS} m)
set(static_link_flags "-lpthread -ldl -lm")
if(APPLE) # Linux has iconv in its libc.
  list(APPEND system_libraries iconv)
  string(APPEND static_link_flags " -liconv")
endif()
