#include "spirv/link.h"

#include "base/error.h"
#include "spirv/spirv.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct id_facts {
    const uint32_t *body; /* of a function */
    uint32_t callee;      /* what its calls go to, if that is another function */
    bool calls_vanish, is_reached, is_dropped;
} id_facts;

typedef struct module {
    const uint32_t *begin, *first_function, *end;
    uint32_t id_bound, entry;
    id_facts *ids;
} module;

void links_add(gpu_links *links, const char *from, const char *to) {
    snprintf(links->of[links->count].from, GPU_LINK_NAME_BYTES, "%s", from);
    snprintf(links->of[links->count++].to, GPU_LINK_NAME_BYTES, "%s", to ? to : "");
}

static void find_functions(module *code) {
    for (const uint32_t *at = code->begin; at < code->end; at += length_of(at)) {
        if (opcode_of(at) == OP_ENTRY_POINT)
            code->entry = at[2];
        if (opcode_of(at) != OP_FUNCTION)
            continue;
        code->ids[at[2]].body = at;
        if (at < code->first_function)
            code->first_function = at;
    }
}

/* A function's name is followed by its parameters' types, as in "add_f32(vu4;vu4;vu4;". */
static vkern_status find_named(const module *code, const char *name, uint32_t *id) {
    const size_t length = strlen(name);
    for (const uint32_t *at = code->begin; at < code->first_function; at += length_of(at)) {
        const char *text = (const char *)(at + 2);
        if (opcode_of(at) == OP_NAME && code->ids[at[1]].body && strncmp(text, name, length) == 0 &&
            text[length] == '(') {
            *id = at[1];
            return VKERN_OK;
        }
    }
    return FAIL(VKERN_ERROR_DEVICE, "the shader has no function %s", name);
}

static vkern_status redirect(module *code, const gpu_links *links) {
    for (int i = 0; i < links->count; i++) {
        uint32_t from = 0;
        TRY(find_named(code, links->of[i].from, &from));
        code->ids[from].calls_vanish = !links->of[i].to[0];
        if (links->of[i].to[0])
            TRY(find_named(code, links->of[i].to, &code->ids[from].callee));
    }
    return VKERN_OK;
}

static uint32_t callee_of(const module *code, const uint32_t *call) {
    return code->ids[call[3]].callee ? code->ids[call[3]].callee : call[3];
}

static void reach(module *code, uint32_t function) {
    id_facts *facts = &code->ids[function];
    if (facts->is_reached || !facts->body)
        return;
    facts->is_reached = true;
    for (const uint32_t *at = facts->body; opcode_of(at) != OP_FUNCTION_END; at += length_of(at))
        if (opcode_of(at) == OP_FUNCTION_CALL && !code->ids[at[3]].calls_vanish)
            reach(code, callee_of(code, at));
}

/* What a function defines and may have decorated is an instruction's third word. Constants stand
 * there too, but only ever have the two decorations that is_wanted_ahead keeps. */
static void mark_dropped(module *code) {
    bool is_reached = true;
    for (const uint32_t *at = code->first_function; at < code->end; at += length_of(at)) {
        if (opcode_of(at) == OP_FUNCTION)
            is_reached = code->ids[at[2]].is_reached;
        if (!is_reached && length_of(at) > 2 && at[2] < code->id_bound)
            code->ids[at[2]].is_dropped = true;
    }
}

static bool is_wanted_ahead(const module *code, const uint32_t *at) {
    if (opcode_of(at) == OP_DECORATE)
        return !code->ids[at[1]].is_dropped || at[2] == SPEC_ID || at[2] == BUILT_IN;
    return opcode_of(at) != OP_NAME && opcode_of(at) != OP_MEMBER_NAME;
}

static uint32_t *write_linked(const module *code, uint32_t *to) {
    bool is_reached = true;
    for (const uint32_t *at = code->begin; at < code->end; at += length_of(at)) {
        if (opcode_of(at) == OP_FUNCTION)
            is_reached = code->ids[at[2]].is_reached;
        const bool is_call = opcode_of(at) == OP_FUNCTION_CALL;
        if (!is_reached || (is_call && code->ids[at[3]].calls_vanish) || !is_wanted_ahead(code, at))
            continue;
        memcpy(to, at, 4 * (size_t)length_of(at));
        if (is_call)
            to[3] = callee_of(code, at);
        to += length_of(at);
    }
    return to;
}

vkern_status link_shader(const uint32_t *shader, size_t *bytes, const gpu_links *links,
                         uint32_t **words) {
    module code = {.begin = shader + HEADER_WORDS,
                   .end = shader + *bytes / 4,
                   .id_bound = shader[ID_BOUND_AT]};
    code.first_function = code.end;
    code.ids = calloc(code.id_bound, sizeof *code.ids);
    uint32_t *linked = malloc(*bytes);
    vkern_status status = code.ids && linked ? VKERN_OK : FAIL_HOST_MEMORY();
    if (status == VKERN_OK) {
        find_functions(&code);
        status = redirect(&code, links);
    }
    if (status == VKERN_OK) {
        reach(&code, code.entry);
        mark_dropped(&code);
        memcpy(linked, shader, sizeof(uint32_t[HEADER_WORDS]));
        *bytes = 4 * (size_t)(write_linked(&code, linked + HEADER_WORDS) - linked);
        *words = linked;
    } else {
        free(linked);
    }
    free(code.ids);
    return status;
}
