#include "spirv/link.h"

#include "base/numbers.h"
#include "spirv/fold/folder.h"

enum { PORTS_OFFSET = 4096, MOST_WORDS = 2 * FOLD_MAX_OPERANDS };

/* Where the hooks' words lie in the kernel's push constants. */
typedef struct pushed {
    uint32_t variable, member;
} pushed;

static uint32_t word_type(editor *to) {
    return editor_type(to, OP_TYPE_INT, WORDS(32, 0));
}

static uint32_t word_constant(editor *to, uint32_t value) {
    return editor_constant(to, OP_CONSTANT, word_type(to), WORDS(value));
}

static void annotate(editor *to, uint32_t opcode, const uint32_t *operands, int count) {
    editor_insert(to, OP_DECORATE, opcode, operands, count);
}

/* An entry point has only one block of them, so that gets a further member. Its declarations move
 * behind that member's type. */
static pushed extend_push_constants(editor *to, uint32_t first_word, uint32_t word_count) {
    const uint32_t length = word_constant(to, word_count), word = word_type(to);
    const uint32_t words = editor_new_id(to);
    editor_append(to, &to->head, OP_TYPE_ARRAY, WORDS(words, word, length));
    const word_list old = editor_begin_head(to);
    const uint32_t *variable = spirv_find(&old, OP_VARIABLE, 3, STORAGE_PUSH_CONSTANT);
    const uint32_t *pointer = spirv_find(&old, OP_TYPE_POINTER, 1, word_of(variable, 1));
    const uint32_t *block = spirv_find(&old, OP_TYPE_STRUCT, 1, word_of(pointer, 3));
    pushed found = {0};
    if (block && to->status == VKERN_OK) {
        FOR_INSTRUCTIONS(at, &old, HEADER_WORDS) {
            if (at != variable && at != pointer && at != block)
                editor_copy(to, &to->head, at);
        }
        uint32_t members[MOST_WORDS + 1];
        const uint32_t count = length_of(block) - 2;
        memcpy(members, block + 1, 4 * (size_t)(count + 1));
        members[count + 1] = words;
        editor_append(to, &to->head, OP_TYPE_STRUCT, members, (int)count + 2);
        editor_copy(to, &to->head, pointer);
        editor_copy(to, &to->head, variable);
        annotate(to, OP_DECORATE, WORDS(words, ARRAY_STRIDE, 4));
        annotate(to, OP_MEMBER_DECORATE, WORDS(block[1], count, OFFSET, 4 * first_word));
        found = (pushed){variable[2], word_constant(to, count)};
    }
    free(old.items);
    return found;
}

static uint32_t add_variable(editor *to, uint32_t pointer, uint32_t storage) {
    const uint32_t id = editor_compute(to, &to->head, OP_VARIABLE, pointer, WORDS(storage));
    const word_list old = editor_begin_head(to);
    FOR_INSTRUCTIONS(at, &old, HEADER_WORDS) {
        const size_t first = to->head.count;
        editor_copy(to, &to->head, at);
        if (opcode_of(at) == OP_ENTRY_POINT && to->status == VKERN_OK)
            to->status = LIST_APPEND(&to->head, id);
        if (opcode_of(at) == OP_ENTRY_POINT && to->status == VKERN_OK)
            to->head.items[first] += 1 << 16;
    }
    free(old.items);
    return id;
}

/* One hook on its way into the kernel. Only what its code names comes along. */
typedef struct importer {
    editor *to;
    const editor *from;
    pushed pushed;
    const uint32_t **globals; /* by the hook's id: its declaration */
    uint32_t *ids;            /* by the hook's id: the kernel's, or 0 */
} importer;

static uint32_t imported(importer *of, uint32_t id);

static uint32_t import_aggregate(importer *of, const uint32_t *at) {
    uint32_t words[MOST_WORDS] = {0};
    for (uint32_t i = 2; i < length_of(at); i++)
        words[i - 1] = imported(of, at[i]);
    words[0] = editor_new_id(of->to);
    editor_append(of->to, &of->to->head, opcode_of(at), words, (int)length_of(at) - 1);
    FOR_INSTRUCTIONS(each, &of->from->head, HEADER_WORDS) {
        if ((opcode_of(each) != OP_DECORATE && opcode_of(each) != OP_MEMBER_DECORATE) ||
            each[1] != at[1])
            continue;
        memcpy(words + 1, each + 2, 4 * (size_t)(length_of(each) - 2));
        annotate(of->to, opcode_of(each), words, (int)length_of(each) - 1);
    }
    return words[0];
}

static uint32_t import_constant(importer *of, const uint32_t *at) {
    uint32_t words[MOST_WORDS];
    for (uint32_t i = 3; i < length_of(at); i++)
        words[i - 3] = opcode_of(at) == OP_CONSTANT_COMPOSITE ? imported(of, at[i]) : at[i];
    return editor_constant(of->to, opcode_of(at), imported(of, at[1]), words,
                           (int)length_of(at) - 3);
}

static uint32_t import_global(importer *of, const uint32_t *at) {
    editor *to = of->to;
    switch (opcode_of(at)) {
    case OP_EXT_INST_IMPORT:
        return word_of(spirv_find(&to->head, OP_EXT_INST_IMPORT, 2, at[2]), 1);
    case OP_TYPE_VECTOR:
        return editor_type(to, OP_TYPE_VECTOR, WORDS(imported(of, at[2]), at[3]));
    case OP_TYPE_POINTER:
        return editor_type(to, OP_TYPE_POINTER, WORDS(at[2], imported(of, at[3])));
    case OP_TYPE_FUNCTION:
        return editor_type(to, OP_TYPE_FUNCTION, WORDS(imported(of, at[2])));
    case OP_TYPE_ARRAY:
    case OP_TYPE_RUNTIME_ARRAY:
    case OP_TYPE_STRUCT:
        return import_aggregate(of, at);
    case OP_VARIABLE:
        return at[3] == STORAGE_PUSH_CONSTANT ? of->pushed.variable
                                              : add_variable(to, imported(of, at[1]), at[3]);
    default:
        return opcode_of(at) >= OP_TYPE_VOID && opcode_of(at) <= OP_TYPE_FLOAT
                   ? editor_type(to, opcode_of(at), at + 2, (int)length_of(at) - 2)
                   : import_constant(of, at);
    }
}

static uint32_t imported(importer *of, uint32_t id) {
    if (!of->ids[id])
        of->ids[id] = of->globals[id] ? import_global(of, of->globals[id]) : editor_new_id(of->to);
    return of->ids[id];
}

/* A bit for each word after the opcode. */
static uint32_t ids_in(uint32_t opcode) {
    switch (opcode) {
    case OP_FUNCTION:
        return 11;
    case OP_EXT_INST:
        return ~UINT32_C(8);
    case OP_LOOP_MERGE:
        return 3;
    case OP_BRANCH_CONDITIONAL:
        return 7;
    case OP_SELECTION_MERGE:
    case OP_LABEL:
    case OP_BRANCH:
        return 1;
    default:
        return gives_result(opcode) ? ids_among_operands(opcode) << 2 | 3
                                    : ids_among_operands(opcode);
    }
}

static void import_instruction(importer *of, const uint32_t *at) {
    const uint32_t opcode = opcode_of(at), ids = ids_in(opcode), count = length_of(at) - 1;
    uint32_t words[MOST_WORDS] = {0};
    for (uint32_t i = 0; i < count; i++)
        words[i] = ids >> i & 1 ? imported(of, at[1 + i]) : at[1 + i];
    if (opcode == OP_ACCESS_CHAIN && words[2] == of->pushed.variable)
        words[3] = of->pushed.member;
    /* Under Vulkan's memory model, which matrix units bring, a wider scope needs a feature. */
    if (is_atomic(opcode) && spirv_find(&of->to->head, OP_CAPABILITY, 1, CAN_USE_MEMORY_MODEL))
        words[3] = word_constant(of->to, SCOPE_QUEUE_FAMILY);
    editor_append(of->to, &of->to->code, opcode, words, (int)count);
}

static void find_globals(importer *of) {
    FOR_INSTRUCTIONS(at, &of->from->head, HEADER_WORDS) {
        const uint32_t opcode = opcode_of(at);
        if (opcode == OP_EXT_INST_IMPORT || (opcode >= OP_TYPE_VOID && opcode <= OP_TYPE_FUNCTION))
            of->globals[at[1]] = at;
        else if (opcode == OP_UNDEF || opcode == OP_VARIABLE ||
                 (opcode >= OP_CONSTANT_TRUE && opcode <= OP_CONSTANT_COMPOSITE))
            of->globals[at[2]] = at;
    }
}

/* Returns its function. */
static uint32_t import_code(importer *of) {
    find_globals(of);
    FOR_INSTRUCTIONS(at, &of->from->code, 0) {
        import_instruction(of, at);
    }
    FOR_INSTRUCTIONS(at, &of->from->head, HEADER_WORDS) {
        if (opcode_of(at) == OP_CAPABILITY && !spirv_find(&of->to->head, OP_CAPABILITY, 1, at[1]))
            editor_insert(of->to, OP_CAPABILITY, OP_CAPABILITY, WORDS(at[1]));
        if (opcode_of(at) == OP_DECORATE && at[2] == NO_CONTRACTION && of->ids[at[1]])
            annotate(of->to, OP_DECORATE, WORDS(of->ids[at[1]], NO_CONTRACTION));
    }
    return of->ids[of->from->code.items[2]];
}

static uint32_t import_hook(editor *to, const editor *hook, pushed pushed) {
    const size_t bound = hook->head.items[ID_BOUND_AT];
    importer of = {to, hook, pushed, calloc(bound, sizeof *of.globals), calloc(bound, 4)};
    if ((!of.globals || !of.ids) && to->status == VKERN_OK)
        to->status = FAIL_HOST_MEMORY();
    const uint32_t function = of.globals && of.ids ? import_code(&of) : 0;
    free((void *)of.globals);
    free(of.ids);
    return function;
}

typedef enum port_role { NO_PORT, PORTS_POINTER_TYPE, PORTS_POINTER, CALL_POINTER } port_role;

typedef struct connector {
    uint8_t *roles; /* by id */
    uint32_t variable, pointer_type, void_type;
    const uint32_t *functions;
} connector;

static void connect_ports(editor *editor, word_list *to, const uint32_t *at, void *context) {
    connector *of = context;
    const uint32_t opcode = opcode_of(at);
    if (opcode == OP_BITCAST && of->roles[at[1]] == PORTS_POINTER_TYPE) {
        of->roles[at[2]] = PORTS_POINTER;
    } else if (opcode == OP_ACCESS_CHAIN && of->roles[at[3]] == PORTS_POINTER) {
        if (length_of(at) == 5)
            of->roles[at[2]] = CALL_POINTER;
        else
            editor_append(editor, to, opcode, WORDS(of->pointer_type, at[2], of->variable, at[5]));
    } else if (opcode == OP_STORE && of->roles[at[1]] == CALL_POINTER) {
        const uint32_t *number = spirv_find(&editor->head, OP_CONSTANT, 2, at[2]);
        if (!number)
            editor->status =
                FAIL(VKERN_ERROR_DEVICE, "the shader calls a hook that is no constant");
        else if (of->functions[number[3]])
            editor_compute(editor, to, OP_FUNCTION_CALL, of->void_type,
                           WORDS(of->functions[number[3]]));
    } else {
        editor_copy(editor, to, at);
    }
}

/* Returns the length of their array, as a constant. */
static uint32_t find_ports(const editor *kernel, uint8_t *roles) {
    uint32_t length = 0;
    FOR_INSTRUCTIONS(at, &kernel->head, HEADER_WORDS) {
        if (opcode_of(at) != OP_MEMBER_DECORATE || at[3] != OFFSET || at[4] != PORTS_OFFSET)
            continue;
        const uint32_t array = word_of(spirv_find(&kernel->head, OP_TYPE_STRUCT, 1, at[1]), 3);
        length = word_of(spirv_find(&kernel->head, OP_TYPE_ARRAY, 1, array), 3);
        roles[word_of(spirv_find(&kernel->head, OP_TYPE_POINTER, 3, at[1]), 1)] =
            PORTS_POINTER_TYPE;
    }
    return length;
}

static void connect_hooks(editor *kernel, const uint32_t *functions) {
    connector of = {calloc(kernel->head.items[ID_BOUND_AT], 1), .functions = functions};
    if (!of.roles) {
        kernel->status = FAIL_HOST_MEMORY();
        return;
    }
    const uint32_t length = find_ports(kernel, of.roles), array = editor_new_id(kernel);
    const uint32_t port = editor_type(kernel, OP_TYPE_VECTOR, WORDS(word_type(kernel), 4));
    editor_append(kernel, &kernel->head, OP_TYPE_ARRAY, WORDS(array, port, length));
    of.variable =
        add_variable(kernel, editor_type(kernel, OP_TYPE_POINTER, WORDS(STORAGE_PRIVATE, array)),
                     STORAGE_PRIVATE);
    of.pointer_type = editor_type(kernel, OP_TYPE_POINTER, WORDS(STORAGE_PRIVATE, port));
    of.void_type = editor_type(kernel, OP_TYPE_VOID, NULL, 0);
    editor_rewrite_code(kernel, connect_ports, &of);
    free(of.roles);
}

void link_hooks(editor *kernel, const editor hooks[LINK_MAX_HOOKS], uint32_t first_word,
                uint32_t word_count) {
    for (int i = 0; i < LINK_MAX_HOOKS && kernel->status == VKERN_OK; i++)
        kernel->status = hooks[i].status;
    const pushed pushed = word_count > 0 && kernel->status == VKERN_OK
                              ? extend_push_constants(kernel, first_word, word_count)
                              : (struct pushed){0};
    uint32_t functions[LINK_MAX_HOOKS] = {0};
    for (int i = 0; i < LINK_MAX_HOOKS && kernel->status == VKERN_OK; i++)
        functions[i] = hooks[i].code.count ? import_hook(kernel, &hooks[i], pushed) : 0;
    if (kernel->status == VKERN_OK)
        connect_hooks(kernel, functions);
}
