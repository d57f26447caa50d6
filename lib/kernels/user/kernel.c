/* Making a user's kernel. */
#include "kernels/user/user.h"

#include "base/json.h"
#include "base/table.h"
#include "os/file.h"
#include <inttypes.h>

void user_kernels_destroy(user_kernel *first) {
    while (first) {
        user_kernel *next = first->next;
        free(first->description);
        cJSON_Delete(first->document);
        free((void *)first->shader.words);
        free(first->nodes.items);
        free(first);
        first = next;
    }
}

static vkern_status check_push_constants(const user_kernel *kernel) {
    const shader_interface *interface = &kernel->interface;
    const int count = kernel->buffer_count + kernel->size_count + kernel->scalar_count;
    char expected[ERROR_MESSAGE_BYTES] = "";
    bool agrees = interface->member_count == count;
    for (int i = 0; i < count; i++) {
        const int size = i - kernel->buffer_count, scalar = size - kernel->size_count;
        agrees &= interface->offsets[i] == (uint32_t)(4 * (i + MIN(i, kernel->buffer_count)));
        agrees &=
            interface->is_float[i] == (scalar >= 0 && kernel->scalars[scalar].dtype == VKERN_F32);
        text_append(expected, sizeof expected, "%s%s %s", i ? ", " : "",
                    size < 0     ? "the address of"
                    : scalar < 0 ? "u32"
                                 : vkern_dtype_name(kernel->scalars[scalar].dtype),
                    size < 0     ? kernel->buffers[i].name
                    : scalar < 0 ? kernel->scope.names[FIRST_SIZE + size].text
                                 : kernel->scalars[scalar].name);
    }
    if (!agrees)
        return FAIL(VKERN_ERROR_ARGUMENT, "the shader's push constants must be these %d: %s", count,
                    expected);
    return VKERN_OK;
}

static vkern_status parse(user_kernel *kernel) {
    char *text = strdup(kernel->description);
    vkern_status status = text ? os_decode_text(&text, strlen(text)) : FAIL_HOST_MEMORY();
    if (status == VKERN_OK)
        status = json_parse(text, &kernel->document);
    free(text);
    return status;
}

/* A new reference or launch size makes old verdicts stale, as a new shader does. More values or
 * problems do not. */
static vkern_status hash_what_trials_depend_on(user_kernel *kernel) {
    static const char *const fields[] = {"sizes",   "constraints", "groups",   "buffers",
                                         "scalars", "reference",   "tolerance"};
    uint64_t hash = family_shader_hash(&kernel->family);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const cJSON *field = cJSON_GetObjectItemCaseSensitive(kernel->document, fields[i]);
        char *text = field ? cJSON_PrintUnformatted(field) : NULL;
        if (field && !text)
            return FAIL_HOST_MEMORY();
        hash = hash_text(hash, text ? text : "");
        cJSON_free(text);
    }
    for (int i = 0; i < kernel->parameter_count; i++)
        hash = hash_text(hash, kernel->parameters[i].name);
    kernel->shader_hash = hash;
    return VKERN_OK;
}

static vkern_status fill_in(user_kernel *kernel, const char *description, const uint32_t *spirv,
                            size_t spirv_bytes) {
    if (strnlen(description, USER_MAX_DESCRIPTION + 1) > USER_MAX_DESCRIPTION ||
        spirv_bytes > USER_MAX_SPIRV)
        return FAIL(VKERN_ERROR_LIMIT, "a description holds at most %s, and a shader %s",
                    text_of_bytes(USER_MAX_DESCRIPTION).text, text_of_bytes(USER_MAX_SPIRV).text);
    uint32_t *words = malloc(spirv_bytes + 1);
    kernel->shader = (gpu_shader){.name = kernel->name, .words = words, .bytes = spirv_bytes};
    kernel->description = strdup(description);
    if (!words || !kernel->description)
        return FAIL_HOST_MEMORY();
    memcpy(words, spirv, spirv_bytes);
    kernel->shaders[0] = &kernel->shader;
    kernel->family = user_family;
    kernel->family.name = kernel->name;
    kernel->family.parameters = kernel->parameters;
    kernel->family.shaders = kernel->shaders;
    kernel->family.shader_hash = &kernel->shader_hash;

    TRY(parse(kernel));
    TRY(user_read_description(kernel));
    TRY(spirv_inspect(words, spirv_bytes, &kernel->interface));
    if (kernel->interface.last_constant >= kernel->parameter_count)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "the shader has constant_id %" PRId64 ", and the %d parameters count from 0",
                    kernel->interface.last_constant, kernel->parameter_count);
    kernel->shader.needs = kernel->interface.features;
    TRY(hash_what_trials_depend_on(kernel));
    return check_push_constants(kernel);
}

vkern_status user_kernel_create(const char *description, const uint32_t *spirv, size_t spirv_bytes,
                                user_kernel **created) {
    user_kernel *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    const vkern_status status = fill_in(made, description, spirv, spirv_bytes);
    if (status == VKERN_OK)
        *created = made;
    else
        user_kernels_destroy(made);
    return status;
}
