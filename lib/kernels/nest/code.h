/* A pass of a nest as the program of shaders/nest/nest.comp. That has the instructions, then where
 * each phase's sections start, the entries of the reductions, and the names of routines.
 *
 * An instruction fills the register of its own number. Sizes, most strides and all scalars are
 * arguments, so they cost no pipeline.
 *
 * After a failure, adding does nothing, and coder_finish reports it. */
#ifndef KERNELS_NEST_CODE_H
#define KERNELS_NEST_CODE_H

#include "kernels/nest/variant.h"

/* These three are as in shaders/include/nest/program.glsl and nest.comp. */
typedef enum code_kind {
    CODE_CONSTANT,
    CODE_ARGUMENT,
    CODE_SEAT,
    CODE_APPLY, /* Until it is written, its details are the operation, its two types and its arity.
                 */
    CODE_CHECK,
    CODE_LOAD,
    CODE_LOAD_RUN,
    CODE_LOAD_STAGED,
    CODE_STORE,
    CODE_STORE_RUN,
    CODE_REDUCE,
    CODE_RESULT,
    CODE_SHIFT, /* a unit that starts within one run, and ends within the next */
    CODE_TAKE,
    CODE_GIVE,
    CODE_ADDRESS
} code_kind;

enum {
    BY_ELEMENT = 1,
    BY_SLOT = 2,
    SPECULATES = 4,
    IS_IN_RANGE = 8,
    IS_READ_LATER = 16,
    MAY_BE_PARTIAL = 32,
    HAS_UNROUNDED = 64,
    IS_NEAR = 128,
    IS_BLIND = 256 /* Its operands need no hiding, unless it is done again. */
};

enum {
    SEAT_ROW,
    SEAT_SPLIT,
    SEAT_LANE,
    SEAT_UNIT,
    SEAT_ELEMENT,
    SEAT_MATRIX,
    SEAT_LINE,
    SEAT_COLUMN
};

/* A phase has steps for the row, and then a loop with the other three. */
typedef enum section { ROW_STEPS, FETCHES, STEPS, SINKS, SECTIONS } section;

typedef struct instruction {
    uint32_t kind, flags, sources[NEST_MAX_ARITY], details[4];
    int phase;
    section section;
} instruction;

enum { INSTRUCTION_WORDS = 10 };

/* Register 0 holds 0. */
typedef uint32_t reg;

typedef struct coded_reduction {
    int op;
    vkern_dtype elements;
} coded_reduction;

typedef struct coder {
    vkern_status status;
    const nest *nest;
    const nest_pass *pass;
    const nest_operands *operands;
    bool keeps_subnormals; /* as the device does */
    int phase;
    LIST_OF(instruction) instructions;
    LIST_OF(uint32_t) arguments;
    LIST_OF(reg) numbers; /* the arguments that equal values share */
    coded_reduction reductions[NEST_MAX_REDUCTIONS];
    reg element_count, of_step[1 + NEST_MAX_STEPS];
    uint32_t span_of[NEST_MAX_OPERANDS], partials_read, partials_written;
} coder;

/* instructions.c */

/* `earliest` is its section if it varies within a row. An equal one that is at hand serves. */
reg coder_add(coder *coder, instruction added, section earliest);
reg coder_constant(coder *coder, uint32_t bits);
reg coder_argument(coder *coder, uint64_t bits, int words);
reg coder_seat(coder *coder, int which);

/* Of u32, for addresses. */
reg coder_integer(coder *coder, int op, reg x, reg y, reg z);

/* addresses.c */

/* The offset of each element, or with `is_run` of each unit's first. */
reg coder_offset(coder *coder, const affine *place, bool is_run);
bool coder_is_run(const coder *coder, const nest_step *step);

/* How far a load's units start within runs, if nothing else keeps them from being runs. Else 0. */
int64_t coder_shift_of(const coder *coder, const nest_step *step);

/* Of the first element of the matrix that a tile lies in. */
reg coder_offset_of_matrix(coder *coder, const affine *place);

reg coder_number(coder *coder, int64_t value);

/* Within its side. One past the end stands for the last, so that no branch parts the loads. */
reg coder_unit(coder *coder, bool of_rows);

typedef enum presence { IN_ROWS = 1, IN_POSITIONS = 2, IN_FIRST_LANE = 4 } presence;

/* How many of a unit's elements count, or 0 unless it has all of that presence. It sets
 * MAY_BE_PARTIAL if that can be fewer than all. */
reg coder_elements_left(coder *coder, unsigned presence, uint32_t *flags);

/* phases.c */

reg coder_value(coder *coder, nest_value value, section earliest);
void coder_add_phases(coder *coder);

/* What a pass leaves for the next. */
int64_t nest_partial_bytes(const nest *of, int64_t splits);

/* speculation.c. For the loop that has just been added. */
void coder_speculate(coder *coder);

/* Whether its loops have only a few steps, none of which branches. */
bool coder_is_short(const coder *coder);

/* program.c. Spans are numbered from `first_span`. NULL after a failure. */
gpu_code *coder_finish(coder *coder, uint32_t first_span);
void coder_release(coder *coder);

/* record.c */

/* As in nest.comp and the files that it includes. */
typedef struct nest_constants {
    uint32_t workgroup, vector, unroll, instructions, spans, pushed_words, in_table, lanes,
        is_along, reductions, shared_words, phases, levels, has_rows, is_split, tile, column_words,
        has_packed, first_argument, hook;
} nest_constants;

const gpu_shader *nest_shader(const nest *of);

/* Adds the instructions of a pass whose spans have their numbers. The constants lack those that
 * tell where its pushed words lie. */
nest_constants coder_add_pass(coder *coder);

/* For each step, a bit for each span whose faults it takes on. The port has those of `of_port`. */
void coder_find_sources(const coder *coder, uint32_t of_port, uint32_t sources[1 + NEST_MAX_STEPS]);

double nest_pass_flops(const nest *of, const nest_pass *pass);

#endif
