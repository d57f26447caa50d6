/* Judging whether a configuration computes its problem correctly.
 *
 * A float64 reference for a whole gigabyte, or for a large product, would leave the GPU idle for
 * seconds. So the host checks a spread of elements (all, if they are few), and the GPU compares
 * every cell of the output and its guards with a witness: an earlier output that passed.
 * Where the two differ, the reference decides. */
#ifndef TUNE_CHECK_H
#define TUNE_CHECK_H

#include "tune/trial.h"

typedef struct output_check {
    const trial *trial;
    int operand;
    int64_t first_index; /* for the family's reference */
    int64_t sample_count;
    double *expected;
    uint32_t *words;     /* where each sampled cell lies; later, what came back */
    gpu_buffer indices;  /* those places, on the device */
    gpu_buffer findings; /* two counts and a place, and then the sampled cells, a word each */
} output_check;

typedef struct checker {
    trial *trial;
    int output_count;
    output_check outputs[FAMILY_MAX_OUTPUTS];
    guarded witnesses[FAMILY_MAX_OUTPUTS];
    bool has_witness;
} checker;

typedef struct verdict {
    const char *fault;   /* NULL if the result is right */
    short_text detail;   /* may follow the fault */
    bool blames_witness; /* the fault is of the output that passed earlier */
    double error;        /* the largest among the samples, as a share of the example's scale */
} verdict;

/* Computes the reference. Release the checker after a failure too. */
vkern_status checker_create(trial *trial, checker *created);
void checker_release(checker *checker);

/* The first configuration to pass becomes the witness, so begin with the most trusted. */
vkern_status checker_judge(checker *checker, const config *config, verdict *result);

#endif
