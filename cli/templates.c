/* Loading a user's kernel from its JSON file and its GLSL. */
#include "cli/command.h"

#include "base/json.h"
#include "os/child.h"
#include "os/file.h"
#include "os/process.h"

/* The flags are those of cmake/Embed.cmake, so that both get the same SPIR-V. */
static vkern_status compile(const char *path, const char *source, char **spirv, size_t *bytes) {
    const int folder = os_path_is_rooted(source) ? 0 : (int)(os_path_name(path) - path);
    char *beside = text_format("%.*s%s", folder, path, source);
    char *absolute = beside ? os_absolute_path(beside) : NULL; /* No name can pass for a flag. */
    const char *glslc = os_setting("GLSLC") ? os_setting("GLSLC") : "glslc";
    vkern_status status = absolute ? VKERN_OK : FAIL_HOST_MEMORY();
    if (status == VKERN_OK && os_path_kind_of(absolute) != OS_PATH_FILE)
        status = FAIL(VKERN_ERROR_FILE, "its source %s is missing", beside);
    if (status == VKERN_OK) {
        status =
            os_read_program((const char *[]){glslc, "--target-env=vulkan1.2", "-O",
                                             "-fshader-stage=compute", absolute, "-o", "-", NULL},
                            NULL, USER_MAX_SPIRV, spirv, bytes);
        if (status == VKERN_ERROR_FILE)
            error_set("%s; install it, set GLSLC, or give --spirv", vkern_last_error());
    }
    free(beside);
    free(absolute);
    return status;
}

static vkern_status compile_source(const char *path, const char *description, char **spirv,
                                   size_t *bytes) {
    cJSON *document = NULL;
    const char *source = NULL;
    vkern_status status = json_parse(description, &document);
    if (status == VKERN_OK)
        status = json_text(document, "source", &source);
    if (status == VKERN_OK)
        status = compile(path, source, spirv, bytes);
    cJSON_Delete(document);
    return status;
}

vkern_status command_load_template(command *command, const char *path, const char *spirv_path) {
    char *description = NULL, *spirv = NULL;
    size_t bytes = 0;
    TRY(os_read_text(path, USER_MAX_DESCRIPTION, &description));
    user_kernel **last = &command->templates;
    while (*last)
        last = &(*last)->next;
    vkern_status status = spirv_path ? os_read_file(spirv_path, USER_MAX_SPIRV, &spirv, &bytes)
                                     : compile_source(path, description, &spirv, &bytes);
    if (status == VKERN_OK)
        status = user_kernel_create(description, (const uint32_t *)(void *)spirv, bytes, last);
    if (status == VKERN_OK)
        status = family_set_add(&command->work.families, &(*last)->family);
    free(description);
    free(spirv);
    return error_in(path, status);
}
