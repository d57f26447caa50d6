#include "spirv/link.h"

#include "base/error.h"
#include "spirv/rewrite/editor.h"
#include <stdio.h>

typedef struct id_facts {
    const uint32_t *body; /* of a function */
    uint32_t callee;      /* what its calls go to, if that is another function */
    bool calls_vanish, is_reached, is_dropped;
} id_facts;

typedef struct module {
    editor *editor;
    id_facts *ids;
} module;

void links_add(gpu_links *links, const char *from, const char *to) {
    snprintf(links->of[links->count].from, GPU_LINK_NAME_BYTES, "%s", from);
    snprintf(links->of[links->count++].to, GPU_LINK_NAME_BYTES, "%s", to ? to : "");
}

/* A function's name is followed by its parameters' types, as in "add_f32(vu4;vu4;vu4;". */
static vkern_status find_named(const module *code, const char *name, uint32_t *id) {
    const size_t length = strlen(name);
    FOR_INSTRUCTIONS(at, &code->editor->head, HEADER_WORDS) {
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
    FOR_INSTRUCTIONS(at, &code->editor->code, 0) {
        if (opcode_of(at) == OP_FUNCTION)
            is_reached = code->ids[at[2]].is_reached;
        if (!is_reached && length_of(at) > 2 && at[2] < code->editor->head.items[ID_BOUND_AT])
            code->ids[at[2]].is_dropped = true;
    }
}

static bool is_wanted_ahead(const module *code, const uint32_t *at) {
    if (opcode_of(at) == OP_DECORATE)
        return !code->ids[at[1]].is_dropped || at[2] == SPEC_ID || at[2] == BUILT_IN;
    return opcode_of(at) != OP_NAME && opcode_of(at) != OP_MEMBER_NAME;
}

/* Closes up the instructions that stay. */
static void keep_linked(const module *code, word_list *list, size_t first) {
    bool is_reached = true;
    uint32_t *to = list->items + first;
    for (uint32_t *at = to, *next; at < list->items + list->count; at = next) {
        next = at + length_of(at);
        if (opcode_of(at) == OP_FUNCTION)
            is_reached = code->ids[at[2]].is_reached;
        const bool is_call = opcode_of(at) == OP_FUNCTION_CALL;
        if (!is_reached || (is_call && code->ids[at[3]].calls_vanish) || !is_wanted_ahead(code, at))
            continue;
        if (is_call)
            at[3] = callee_of(code, at);
        memmove(to, at, 4 * (size_t)(next - at));
        to += next - at;
    }
    list->count = (size_t)(to - list->items);
}

static vkern_status link_module(module *code, const gpu_links *links) {
    editor *editor = code->editor;
    FOR_INSTRUCTIONS(at, &editor->code, 0) {
        if (opcode_of(at) == OP_FUNCTION)
            code->ids[at[2]].body = at;
    }
    TRY(redirect(code, links));
    reach(code, word_of(spirv_find(&editor->head, OP_ENTRY_POINT, 1, MODEL_COMPUTE), 2));
    mark_dropped(code);
    keep_linked(code, &editor->head, HEADER_WORDS);
    keep_linked(code, &editor->code, 0);
    return VKERN_OK;
}

void link_shader(editor *editor, const gpu_links *links) {
    if (editor->status != VKERN_OK)
        return;
    module code = {editor, calloc(editor->head.items[ID_BOUND_AT], sizeof(id_facts))};
    editor->status = code.ids ? link_module(&code, links) : FAIL_HOST_MEMORY();
    free(code.ids);
}
