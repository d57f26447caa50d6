# Writes a C file that holds the text of each db/profiles/*.json, and sets `source_variable` to it.
function(vkern_embed_profiles source_variable)
  file(GLOB profiles CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/db/profiles/*.json)
  set(texts "")
  foreach(profile IN LISTS profiles)
    vkern_read_as_c_bytes(bytes ${profile})
    string(APPEND texts "(const char *)(const unsigned char[]){\n${bytes}},\n")
  endforeach()
  set(source ${PROJECT_BINARY_DIR}/shipped_profiles.c)
  file(CONFIGURE OUTPUT ${source} @ONLY
       CONTENT "const char *const db_shipped_profiles[] = {\n@texts@0};\n")
  set(${source_variable} ${source} PARENT_SCOPE)
endfunction()
