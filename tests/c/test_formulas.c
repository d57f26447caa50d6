/* The formulas of users' kernels, against C's own arithmetic. */
#include "kernels/user/formula.h"
#include "unit.h"
#include <math.h>

static const int n = 7, m = -3;
static const double x = 0.5;

static double element_of(const void *context, int buffer, const double *indices, int count) {
    EXPECT(!context && buffer == 2);
    return indices[0] < 0 ? NAN : count == 1 ? -indices[0] : 10 * indices[0] + indices[1];
}

static vkern_status compute(const char *text, double *value, double *steps) {
    formula_scope scope = {0};
    formula_nodes nodes = {0};
    formula_values values = {.of = {n, m, x}, .element = element_of};
    formula parsed = 0;
    EXPECT_OK(scope_add(&scope, "n", 1, (formula_name){.is_integer = true}));
    EXPECT_OK(scope_add(&scope, "m", 1, (formula_name){.is_integer = true}));
    EXPECT_OK(scope_add(&scope, "x", 1, (formula_name){0}));
    EXPECT_OK(scope_add(&scope, "a", 1, (formula_name){.is_buffer = true, .buffer = 2, .ndim = 2}));
    vkern_status status = formula_parse(&nodes, &scope, text, &parsed);
    if (status == VKERN_OK && value)
        status = formula_compute(&nodes, parsed, &values, value);
    if (status == VKERN_OK && steps)
        *steps = formula_steps(&nodes, parsed, &values);
    free(nodes.items);
    return status;
}

static double value_of(const char *text) {
    double value = 0;
    EXPECT_OK(compute(text, &value, NULL));
    return value;
}

#define AS_IN_C(expression)                                                                        \
    do {                                                                                           \
        const __typeof__(expression) in_c = (expression);                                          \
        EXPECT(value_of(#expression) == in_c);                                                     \
    } while (0)

static void operators_work_as_in_c(void) {
    AS_IN_C(1 + 2 * n - m - 4);
    AS_IN_C(n / 2 + n / m * 100 + n % m * 1000);
    AS_IN_C(n / 2.0 + x / 4 + 1e-3 + .25 + 1.5E+2 + 0.1);
    AS_IN_C(-n % 4 - -m);
    AS_IN_C((n > 3) + (n <= 7) * 2 + (m >= 0) * 4 + (m < 0) * 8 + (n != 7) * 16 + !m * 32);
    AS_IN_C(n == 7 || (m == 0 && x == 0));
    AS_IN_C(m > 0 ? 1 : n > 0 ? 2 : 3);
    AS_IN_C((m ? n : x) / 2);
    AS_IN_C(pow(x, 3) + sqrt(n) + exp(x) * log(n) - sin(x) / cos(x) + tanh(x) * erf(x));
    EXPECT(value_of("1 || 0 && 0") == 1);
}

static void functions_loops_and_elements(void) {
    EXPECT(value_of("ceil_div(n, 2) + ceil_div(8, 2) * 10") == 44);
    EXPECT(value_of("min(n, m) * max(n, m) + clamp(n, 0, 5) + clamp(m, 0, 5) + abs(m)") == -13);
    EXPECT(value_of("float(n) / 2 + int(2.9) + floor(-x) + ceil(x) / 2") == 4.5);
    EXPECT(value_of("sum(i, 0, n, sum(j, 0, i, 1)) + product(i, 1, 5, i)") == 21 + 24);
    EXPECT(value_of("max_of(i, m, 2, i * i) - min_of(i, m, 2, i) + sum(i, 5, 2, i)") == 12);
    EXPECT(value_of("a[n, 2] + a[1][3] + a[5]") == 72 + 13 - 5);
    EXPECT(value_of("m >= 0 ? a[m] : 4") == 4 && value_of("m >= 0 && a[m] > 0") == 0);
    EXPECT(isnan(value_of("max(a[m], 0)")) && isnan(value_of("n / 0 > 1")));
    double steps = 0;
    EXPECT_OK(compute("sum(i, 0, 1000000, sum(j, 0, 1000000, j))", NULL, &steps));
    EXPECT(steps >= 1e12 && steps < 2e12);
}

static void loops_share_one_limit(void) {
    double value = 0, steps = 0;
    EXPECT(value_of("sum(i, 0, 64, sum(j, 0, 63, 1))") == 64 * 63);
    EXPECT(compute("sum(i, 0, 64, sum(j, 0, 64, 1))", &value, NULL) == VKERN_ERROR_LIMIT);
    EXPECT(strstr(vkern_last_error(), "at most 4096 turns"));
    EXPECT_OK(compute("sum(k, 0, sum(i, 0, 2000000000, sum(j, 0, i, 1)), 1)", NULL, &steps));
    EXPECT(steps >= 2e18);
}

static void a_bad_formula_is_explained(void) {
    static const char *const cases[][2] = {
        {"", "expected a number or a name at the end"},
        {"n +* 2", "at \"* 2\""},
        {"n 2", "expected an operator"},
        {"(n", "expected )"},
        {"k", "unknown name \"k\""},
        {"cosh(x)", "unknown function"},
        {"min(n)", "expected ,"},
        {"a", "an index for each of its 2 axes"},
        {"a[1, 2, 3]", "an index for each"},
        {"a[x]", "must be an integer"},
        {"sum(n, 0, 3, n)", "is taken"},
        {"sum(i, 0, i, 1)", "cannot be used here"},
        {"sum(i, 0, 3, i) + i", "unknown name"},
        {"1e", "an exponent"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT(compute(cases[i][0], NULL, NULL) != VKERN_OK &&
               strstr(vkern_last_error(), cases[i][1]));
    char deep[4000] = "";
    for (const char *filler = "(-!"; *filler; filler++) {
        memset(deep, *filler, sizeof deep - 1);
        EXPECT(compute(deep, NULL, NULL) == VKERN_ERROR_LIMIT);
    }
}

UNIT_MAIN(CASE(operators_work_as_in_c), CASE(functions_loops_and_elements),
          CASE(loops_share_one_limit), CASE(a_bad_formula_is_explained))
