/* The attention family: y = softmax(scale * q k^T + mask) v, or one of its three gradients. The
 * shape is BATCHxHEADSxQUERIESxKEYSxDEPTH. shaders/include/attention/attention.glsl has the
 * formulas. */
#ifndef KERNELS_ATTENTION_ATTENTION_H
#define KERNELS_ATTENTION_ATTENTION_H

#include "select/encoder.h"

enum { ATTENTION_BATCH, ATTENTION_HEADS, ATTENTION_QUERIES, ATTENTION_KEYS, ATTENTION_DEPTH };

/* Vectors are padded to so many elements, and lie on 16 bytes. */
enum { ATTENTION_UNIT = 8, ATTENTION_LONGEST_STEP = 1 << 19 };

/* As in the shaders. */
typedef enum attention_mode {
    ATTENTION_FORWARD,
    ATTENTION_OF_Q,
    ATTENTION_OF_K,
    ATTENTION_OF_V
} attention_mode;

/* The first four have four axes and any strides. The others are row-major. */
enum {
    ATTENTION_Q,
    ATTENTION_K,
    ATTENTION_V,
    ATTENTION_MASK,
    ATTENTION_LENGTHS,
    ATTENTION_DY,
    ATTENTION_STATISTICS,
    ATTENTION_RESULT,
    ATTENTION_OPERANDS
};

/* What becomes of a row without any key that counts, and of one with a score that is NaN. */
typedef enum attention_lost_rows {
    EMPTY_ROW_IS_ZEROS,
    BOTH_ROWS_ARE_NAN,  /* as a softmax has it */
    BOTH_ROWS_ARE_ZEROS /* as where its NaNs are then replaced */
} attention_lost_rows;

/* What a call adds to the problem, in the place of its scalars. */
typedef struct attention_call {
    double scale;
    int32_t strides[ATTENTION_LENGTHS][3]; /* from batch to batch, head to head, and line to line */
    bool has_strides;                      /* Otherwise they are those of a trial. */
    bool mask_repeats, lengths_repeat;     /* over the keys, and over the batch */
    bool writes_statistics;
    uint8_t lost_rows;
} attention_call;

_Static_assert(sizeof(attention_call) <= sizeof(scalar[FAMILY_MAX_SCALARS]), "it is copied there");

typedef struct attention_problem {
    problem base;
    int64_t width; /* of v, or 0 for the depth */
    int64_t group; /* heads of q for each head of k and v */
    int64_t causal;
    int64_t mask, lengths; /* their types, or 0 */
    int64_t gradient;      /* an attention_mode */
    int64_t precision;
} attention_problem;

extern const family attention_family;

typedef struct attention_sizes {
    int64_t matrices, rows, keys; /* The rows are the queries of a group's heads. */
    int64_t depth, width;
    int64_t own, streamed, columns; /* the result's lines, the others, and the result's columns */
    bool owns_keys, has_slopes;
} attention_sizes;

/* problem.c */
extern const problem_key attention_keys[];
vkern_status attention_normalize(problem *problem);
double attention_distance(const problem *first, const problem *second);
attention_sizes attention_sizes_of(const attention_problem *attention);

/* Row-major, as a trial has it. */
layout attention_layout(const attention_problem *attention, int operand);

/* family.c. Refuses what has too many lines for a driver that caps loops. */
vkern_status attention_check_length(const gpu_info *gpu, const attention_problem *attention);

/* views.c. q, k, v and the results have the shape (..., heads, lines, columns), the mask has
 * (..., heads, queries, keys), and the lengths have the axes before those. */
typedef struct attention_views {
    view of[ATTENTION_DY + 1];
    bool is_causal, may_split;
    attention_lost_rows lost_rows;
    double scale;
} attention_views;

attention_problem attention_problem_of(const attention_views *views);
vkern_status attention_launch(encoder *encoder, attention_views views, const view *y);

/* `deltas` has dy . y for each query, in the type of sums. The results are for q, k and v. */
vkern_status attention_launch_gradients(encoder *encoder, attention_views views, const view *deltas,
                                        const view results[3]);

/* trials.c */
void attention_spread(const gpu_info *gpu, problem_list *list);
void attention_ragged(const problem *problem, problem_list *list);
problem_cost attention_cost(const problem *problem);
void attention_describe(const problem *problem, example *example);
double attention_reference(const problem *problem, const example *example, int64_t index);

#endif
