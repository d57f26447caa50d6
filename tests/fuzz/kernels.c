/* Users' own kernels: their formulas, descriptions and SPIR-V. */
#include "fuzz.h"
#include "kernels/user/user.h"

extern const vkern_kernel axpy_kernel, pick_kernel;

static double element_of(const void *context, int buffer, const double *indices, int count) {
    EXPECT(!context && buffer == 0 && (count == 1 || count == 2));
    return indices[count - 1];
}

/* Of an integer n, a real x and a buffer a of two axes. */
bool fuzz_formula(input from) {
    static formula_scope scope;
    if (scope.count == 0) {
        EXPECT_OK(scope_add(&scope, "n", 1, (formula_name){.is_integer = true}));
        EXPECT_OK(scope_add(&scope, "x", 1, (formula_name){0}));
        EXPECT_OK(scope_add(&scope, "a", 1, (formula_name){.is_buffer = true, .ndim = 2}));
    }
    formula_nodes nodes = {0};
    formula parsed = 0;
    const bool is_taken = formula_parse(&nodes, &scope, from.text, &parsed) == VKERN_OK;
    formula_values values = {.of = {7, 0.5}, .element = element_of};
    double value = 0;
    if (is_taken) {
        EXPECT(formula_steps(&nodes, parsed, &values) >= 1);
        formula_compute(&nodes, parsed, &values, &value);
    }
    free(nodes.items);
    return is_taken;
}

static bool try_kernel(const char *description, const void *spirv, size_t bytes) {
    user_kernel *kernel = NULL;
    if (user_kernel_create(description, spirv, bytes, &kernel) != VKERN_OK)
        return false;
    for (int i = 0; i < kernel->problems.count; i++) {
        problem *parsed = NULL;
        EXPECT_OK(problem_parse((const family *[]){&kernel->family, NULL},
                                kernel->problems.items[i].text, &parsed));
        try_problem(parsed);
        free(parsed);
    }
    user_kernels_destroy(kernel);
    return true;
}

bool fuzz_description(input from) {
    const vkern_kernel *shader = strstr(from.text, "pick") ? &pick_kernel : &axpy_kernel;
    return try_kernel(from.text, shader->spirv, shader->spirv_bytes);
}

bool fuzz_spirv(input from) {
    return try_kernel(axpy_kernel.description, from.text, from.bytes) ||
           try_kernel(pick_kernel.description, from.text, from.bytes);
}
