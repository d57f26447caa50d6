/* A SPIR-V module that is being changed. After a failure, all steps do nothing of use, and no
 * harm. */
#ifndef SPIRV_REWRITE_EDITOR_H
#define SPIRV_REWRITE_EDITOR_H

#include "spirv/spirv.h"

typedef struct editor {
    vkern_status status;
    word_list head; /* all that comes before the functions; a change may move its instructions */
    word_list code;
} editor;

/* For an instruction's operands and their count. */
#define WORDS(...)                                                                                 \
    (const uint32_t[]){__VA_ARGS__}, (int)(sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t))

editor editor_open(const uint32_t *words, size_t bytes);

/* Frees the editor's memory. On success, the caller frees *words. */
vkern_status editor_close(editor *editor, uint32_t **words, size_t *bytes);

void editor_discard(editor *editor);

/* Leaves only the header in the head, and returns all that it held. The caller frees that. */
word_list editor_begin_head(editor *editor);

uint32_t editor_new_id(editor *editor);

void editor_append(editor *editor, word_list *to, uint32_t opcode, const uint32_t *operands,
                   int count);
void editor_copy(editor *editor, word_list *to, const uint32_t *instruction);

/* Puts an instruction into the head, after the last one with the opcode `after`. */
void editor_insert(editor *editor, uint32_t after, uint32_t opcode, const uint32_t *operands,
                   int count);

/* The name has fewer than 64 characters. */
void editor_add_extension(editor *editor, const char *name);

/* These give an id, and declare it if the module has no such thing yet. `operands` follow it. */
uint32_t editor_type(editor *editor, uint32_t opcode, const uint32_t *operands, int count);
uint32_t editor_constant(editor *editor, uint32_t opcode, uint32_t type, const uint32_t *operands,
                         int count);

/* Appends an instruction that has a result, and returns that. */
uint32_t editor_compute(editor *editor, word_list *to, uint32_t opcode, uint32_t type,
                        const uint32_t *operands, int count);

/* Rewrites the functions. `rewrite` appends to `to` what is to stand for each instruction. */
typedef void editor_rewriter(editor *editor, word_list *to, const uint32_t *instruction,
                             void *context);
void editor_rewrite_code(editor *editor, editor_rewriter *rewrite, void *context);

bool editor_code_has(const editor *editor, uint32_t opcode);

#endif
