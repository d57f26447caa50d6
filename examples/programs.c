/* Black-Scholes and the forces between n bodies, written one call at a time. The graph makes one
 * kernel of each, which VKERN_LOG=graph shows. For each, this prints the seconds that a round takes
 * and the mean magnitude of its result. `--small` suits a slow device. */
#include <stdio.h>
#include <string.h>
#include <vkern/vkern.h>

enum { MOST_ARRAYS = 64, INPUTS = 3 };

/* The arrays that one computation made. After a failure, its later calls do nothing. */
typedef struct scope {
    vkern_array *arrays[MOST_ARRAYS];
    int count;
    vkern_status status;
} scope;

/* Runs a call whose last argument is OUT, and gives its result as an operand. */
#define OUT (&s->arrays[s->count])
#define MADE(call) kept(s, s->status ? s->status : (call))

static vkern_operand kept(scope *s, vkern_status status) {
    s->status = status;
    return vkern_of_array(s->arrays[s->count++]);
}

static void release(scope *s, const vkern_array *but) {
    for (int i = 0; i < s->count; i++)
        if (s->arrays[i] != but)
            vkern_array_release(s->arrays[i]);
}

static vkern_operand unary(scope *s, vkern_op op, vkern_operand x) {
    return MADE(vkern_map(op, &x, 1, OUT));
}

static vkern_operand binary(scope *s, vkern_op op, vkern_operand x, vkern_operand y) {
    const vkern_operand both[] = {x, y};
    return MADE(vkern_map(op, both, 2, OUT));
}

#define ADD(x, y) binary(s, VKERN_OP_ADD, x, y)
#define SUB(x, y) binary(s, VKERN_OP_SUB, x, y)
#define MUL(x, y) binary(s, VKERN_OP_MUL, x, y)
#define DIV(x, y) binary(s, VKERN_OP_DIV, x, y)
#define REAL vkern_of_real

static vkern_operand sum(scope *s, vkern_operand x, int axis) {
    vkern_reduce_options options = VKERN_REDUCE_OPTIONS_INIT;
    options.axis_count = options.keepdims = 1;
    options.axes[0] = axis;
    return MADE(vkern_reduce(x.array, VKERN_SUM, &options, OUT));
}

static vkern_operand reshaped(scope *s, vkern_operand x, size_t a, size_t b, size_t c) {
    const size_t shape[] = {a, b, c};
    return MADE(vkern_array_reshape(x.array, 3, shape, OUT));
}

static vkern_operand normal_up_to(scope *s, vkern_operand x) {
    return DIV(ADD(REAL(1), unary(s, VKERN_OP_ERF, MUL(x, REAL(0.70710678)))), REAL(2));
}

static vkern_operand black_scholes(scope *s, const vkern_operand *inputs) {
    const vkern_operand price = inputs[0], strike = inputs[1], years = inputs[2];
    const vkern_operand spread = MUL(REAL(0.3), unary(s, VKERN_OP_SQRT, years));
    const vkern_operand moneyness = unary(s, VKERN_OP_LOG, DIV(price, strike));
    const vkern_operand d1 = DIV(ADD(moneyness, MUL(REAL(0.065), years)), spread);
    const vkern_operand discounted = MUL(strike, unary(s, VKERN_OP_EXP, MUL(REAL(-0.02), years)));
    const vkern_operand gain = MUL(price, normal_up_to(s, d1));
    return SUB(gain, MUL(discounted, normal_up_to(s, SUB(d1, spread))));
}

static vkern_operand n_body(scope *s, const vkern_operand *inputs) {
    const size_t n = vkern_array_count(inputs[1].array);
    const vkern_operand others = reshaped(s, inputs[0], 1, n, 3);
    const vkern_operand d = SUB(others, reshaped(s, inputs[0], n, 1, 3));
    const vkern_operand nearness = unary(s, VKERN_OP_RSQRT, ADD(sum(s, MUL(d, d), 2), REAL(1e-3)));
    const vkern_operand cube = binary(s, VKERN_OP_POW, nearness, REAL(3));
    return sum(s, MUL(d, MUL(reshaped(s, inputs[1], 1, n, 1), cube)), 1);
}

typedef struct program {
    const char *name;
    vkern_operand (*run)(scope *s, const vkern_operand *inputs);
    size_t size, small_size;
    struct range {
        size_t each; /* elements for each of `size` */
        double low, high;
    } inputs[INPUTS];
} program;

static const program PROGRAMS[] = {
    {"black_scholes", black_scholes, 1 << 25, 1001, {{1, 5, 30}, {1, 1, 100}, {1, 0.25, 10}}},
    {"n_body", n_body, 8192, 67, {{3, -2, 2}, {1, 1, 2}}},
};

/* Only the result keeps its handle, so that the wait stores nothing else. */
static vkern_status run_once(const program *p, const vkern_operand *inputs, vkern_array **result) {
    scope s = {0};
    vkern_array_release(*result);
    p->run(&s, inputs);
    *result = s.arrays[s.count - 1];
    release(&s, *result);
    return s.status ? s.status : vkern_device_flush(vkern_array_device(*result));
}

static void draw(scope *s, vkern_generator *random, const program *p, size_t size,
                 vkern_operand *inputs) {
    for (int i = 0; i < INPUTS && p->inputs[i].each; i++) {
        const struct range *r = &p->inputs[i];
        const size_t count = size * r->each;
        const vkern_operand unit = MADE(vkern_random_uniform(random, VKERN_F32, 1, &count, OUT));
        inputs[i] = ADD(MUL(unit, REAL(r->high - r->low)), REAL(r->low));
    }
}

static vkern_status time_program(vkern_device *gpu, const program *p, bool is_small) {
    const int rounds = is_small ? 2 : 500;
    vkern_generator *random = NULL;
    vkern_timer *timer = NULL;
    vkern_array *result = NULL;
    vkern_operand inputs[INPUTS] = {0};
    double seconds = 0;
    float mean = 0;
    scope outer = {.status = vkern_generator_create(gpu, NULL, &random)}, *s = &outer;

    draw(s, random, p, is_small ? p->small_size : p->size, inputs);
    if (!s->status)
        s->status = vkern_timer_create(gpu, &timer);
    /* As many rounds before, untimed, compile the kernel and raise the GPU's clock. */
    for (int round = -rounds; round < rounds && !s->status; round++) {
        if (round == 0)
            s->status = vkern_timer_start(timer);
        if (!s->status)
            s->status = run_once(p, inputs, &result);
    }
    if (!s->status)
        s->status = vkern_timer_stop(timer);
    if (!s->status)
        s->status = vkern_timer_read(timer, &seconds);
    const vkern_operand magnitudes = unary(s, VKERN_OP_ABS, vkern_of_array(result));
    const vkern_operand their_mean = MADE(vkern_reduce(magnitudes.array, VKERN_MEAN, NULL, OUT));
    if (!s->status)
        s->status = vkern_array_read(their_mean.array, &mean, sizeof mean);
    if (!s->status)
        printf("%s %.4g %.7g\n", p->name, seconds / rounds, mean);

    release(s, NULL);
    vkern_array_release(result);
    vkern_timer_release(timer);
    vkern_generator_release(random);
    return s->status;
}

int main(int argc, char **argv) {
    const bool is_small = argc == 2 && !strcmp(argv[1], "--small");
    if (argc > 1 && !is_small) {
        fputs("usage: example_programs [--small]\n", stderr);
        return 2;
    }
    vkern_device *gpu = NULL;
    vkern_status status = vkern_device_open(NULL, &gpu);
    for (size_t i = 0; i < sizeof PROGRAMS / sizeof *PROGRAMS && !status; i++)
        status = time_program(gpu, &PROGRAMS[i], is_small);
    if (status)
        fprintf(stderr, "%s\n", vkern_last_error());
    vkern_device_close(gpu);
    return status != VKERN_OK;
}
