/* A target gives one input to a reader, and says whether that took it. It aborts if what was read
 * does not keep the reader's promises. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include "select/family.h"
#include "tests/c/unit.h"

/* A copy that the target may change, with a zero after it. */
typedef struct input {
    char *text;
    size_t bytes;
} input;

/* Cuts off the text up to the next `mark`, or all that is left. */
char *input_cut(input *from, char mark);

/* The path of a file that holds the input, until the next call. */
const char *input_as_file(input from);

/* In a folder that goes when the program ends. The caller frees it. */
char *scratch_path(const char *name);

enum { MOCK_COUNT = 3 };
const gpu_info *mock_device(int index);

/* problems.c */
void try_variant(const gpu_info *gpu, const problem *problem, const config *config);
void try_problem(const problem *problem);
bool fuzz_problem(input from);
bool fuzz_config(input from);
bool fuzz_expression(input from);
bool fuzz_workload(input from);

/* kernels.c */
bool fuzz_formula(input from);
bool fuzz_description(input from);
bool fuzz_spirv(input from);

/* profiles.c */
bool fuzz_export(input from);
bool fuzz_rows(input from);

/* files.c */
bool fuzz_text(input from);
bool fuzz_results(input from);
bool fuzz_space(input from);
bool fuzz_safetensors(input from);

#endif
