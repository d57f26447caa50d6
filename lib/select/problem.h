/* A problem says what to compute: all that decides which variants are valid and which is fastest,
 * and nothing else. Its text is FAMILY DTYPE SHAPE [key=value ...]. */
#ifndef SELECT_PROBLEM_H
#define SELECT_PROBLEM_H

#include "core/layout.h"

typedef struct family family;

/* The names of users' own families begin so, and no built-in one ever will. */
#define USER_PREFIX "user."

/* The first member of each family's own struct. Problems are compared as bytes, so every one
 * starts from problem_init. */
typedef struct problem {
    const family *family;
    vkern_dtype dtype;
    int ndim;
    int64_t shape[VKERN_MAX_DIMS];
} problem;

typedef struct problem_text {
    char text[1536];
} problem_text;

/* Zeroes the family's whole struct, and gives each key its default. */
void problem_init(problem *of, const family *family, vkern_dtype dtype);

void problem_set_shape(problem *of, int ndim, const int64_t *shape);

/* Lower case, with x for every sign of multiplication, and one blank between words and none
 * elsewhere. */
vkern_status problem_respell(const char *typed, problem_text *plain);

/* Parses and normalizes a problem of one of the families, a list that ends with NULL. The caller
 * frees *parsed. */
vkern_status problem_parse(const family *const *families, const char *text, problem **parsed);

problem_text problem_print(const problem *of);

/* The family with this name, or a failure that lists them. */
vkern_status family_find(const family *const *families, const char *name, const family **found);

/* Keys. */

typedef struct problem_key problem_key;

typedef struct key_kind {
    /* Sets the error to what the value should have been. */
    vkern_status (*parse)(const problem_key *key, const char *text, void *field);
    /* Appends nothing for a default. */
    void (*print)(const problem_key *key, const void *field, problem_text *text);
} key_kind;

struct problem_key {
    const char *name;
    const key_kind *kind;
    size_t offset;              /* of the field in the family's struct */
    int64_t initial;            /* of an int64_t field */
    const char *const *choices; /* of a key_choice; ends with NULL */
    int extra_values;           /* further int64_t that follow the field, and start the same */
    bool always_printed;
};

extern const key_kind key_number;  /* int64_t, at least 1 */
extern const key_kind key_numbers; /* 1 + extra_values int64_t of any sign; one stands for all */
extern const key_kind key_align;   /* int64_t: 1, 2, 4, 8 or 16 bytes */
extern const key_kind key_dtype;   /* int64_t: a vkern_dtype, or 0 */
extern const key_kind key_choice;  /* int64_t: an index into the choices */
extern const key_kind key_axes;    /* int64_t: a bit for each axis; 0 for all */
extern const key_kind key_strides; /* problem_strides */

#define KEY_OF(type, field, of_kind)                                                               \
    .name = #field, .kind = &(of_kind), .offset = offsetof(type, field)
#define CHOICES(...)                                                                               \
    .choices = (const char *const[]) {                                                             \
        __VA_ARGS__, NULL                                                                          \
    }

#define ALIGN_KEY(type)                                                                            \
    { .name = "align", .kind = &key_align, .offset = offsetof(type, align), .initial = 16 }

enum { PROBLEM_MAX_OPERANDS = 7 };

/* Written "64,1/0,1/64,1": the inputs and then the output. All zeros means row-major. */
typedef struct problem_strides {
    int32_t operand_count, axis_count;
    int32_t of[PROBLEM_MAX_OPERANDS][VKERN_MAX_DIMS];
} problem_strides;

/* Refuses an alignment at which no element of the type can lie. */
vkern_status problem_check_align(vkern_dtype dtype, int64_t align);

/* Refuses an operand that would reach past an array's limit, or an output whose elements overlap.
 */
vkern_status problem_check_operand(vkern_dtype dtype, const layout *operand, bool is_output);

/* How many doublings apart two sizes are. Past `plateau`, size hardly matters any more. */
double size_distance(int64_t a, int64_t b, int64_t plateau);

#endif
