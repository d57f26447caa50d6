/* The check of a device's accelerators. Each runs the variant that a large product would get on it:
 * first for its results, and then in turns with the plain default for its speed. */
#include "kernels/matmul/accelerators.h"
#include "kernels/matmul/plan.h"
#include "select/defaults.h"

#include "base/numbers.h"
#include "os/process.h"
#include "os/thread.h"
#include <math.h>
#include <stdio.h>

/* Every default's tiles divide the side. The lines of a and b repeat, so that few sums tell the
 * whole result, and no tile's size has a factor in common with their periods. */
enum { SIDE = 768, SIDE_ON_A_CPU = 128, ROW_PERIOD = 61, COLUMN_PERIOD = 67, FEWEST_ROUNDS = 2 };

#define TIMING_SECONDS 0.05
#define LEAST_GAIN 1.1

/* Of the sum of the products' sizes. Sums in f16 would be off by much more, and so would a single
 * product that is missing. */
#define TOLERANCE 0x1p-16

typedef enum subject { PLAIN, MATRIX_F16, DOT_F16, TRANSPOSED_F16, MATRIX_BF16, SUBJECTS } subject;

typedef struct entrant {
    gpu_accelerators with;
    problem *problem; /* NULL if it takes no part */
    config config;
    vkern_status status;
    bool is_right;
    double seconds;
} entrant;

typedef struct check {
    gpu *gpu;
    gpu_buffer buffers[MATRIX_COUNT];
    int side, batches;
    uint16_t *halves; /* room for an operand */
    float *result;
    entrant entrants[SUBJECTS];
} check;

typedef struct entry {
    const check *check;
    const problem *problem;
} entry;

static void record(const void *context, const config *config, gpu_job *job) {
    const entry *of = context;
    static const int places[] = {MATMUL_SPAN_A, MATMUL_SPAN_B, MATMUL_SPAN_C};
    operands operands = {.scalars[MATMUL_ALPHA].real = 1};
    for (int i = 0; i < MATRIX_COUNT; i++)
        operands.spans[places[i]] =
            span_of(of->check->buffers[i].address, of->check->buffers[i].bytes);
    matmul_record(job, gpu_get_info(of->check->gpu), of->problem, config, &operands);
}

static vkern_status parse(const char *text, problem **parsed) {
    return problem_parse((const family *[]){&matmul_family, NULL}, text, parsed);
}

/* Those that are timed fill the device with batches of the same operands. The others cut tiles. */
static vkern_status describe(check *check, subject subject) {
    char text[256];
    const int side = check->side;
    if (subject <= DOT_F16)
        snprintf(text, sizeof text, "matmul f16 %dx%dx%d batch=%d out=f32 strides=0,%d/0,%d/%d,%d",
                 side, side, side, check->batches, side, side, side * side, side);
    else
        snprintf(text, sizeof text, "matmul %s 136x152x200 trans=%s out=f32",
                 subject == MATRIX_BF16 ? "bf16" : "f16", subject == MATRIX_BF16 ? "nn" : "tt");
    return parse(text, &check->entrants[subject].problem);
}

static vkern_status choose_variant(const check *check, entrant *of) {
    gpu_info model = *gpu_get_info(check->gpu);
    model.accelerators = of->with;
    problem *large = NULL;
    TRY(parse(of->problem->dtype == VKERN_BF16 ? "matmul bf16 4096x4096x4096"
                                               : "matmul f16 4096x4096x4096",
              &large));
    of->config = matmul_fallback(&model, large);
    const compiler compiler = {check->gpu, record, &(entry){check, of->problem}, .way = 0};
    const vkern_status status = default_that_fits(&model, large, &compiler, &of->config);
    free(large);
    return status;
}

static void prepare(void *context, size_t index) {
    check *check = context;
    entrant *each = &check->entrants[index];
    if (each->problem)
        each->status = choose_variant(check, each);
}

/* Whole numbers below 32, which both types hold. In a, every fourth row is subnormal in f16. */
static double element_of(int matrix, int64_t line, int64_t k) {
    const int64_t place = line % (matrix == MATRIX_A ? ROW_PERIOD : COLUMN_PERIOD);
    uint64_t seed = (uint64_t)((k * 128 + place) * 2 + matrix);
    const double whole = (double)(splitmix64(&seed) % 40) - 8;
    return matrix == MATRIX_A && place % 4 == 3 ? whole * 0x1p-20 : whole;
}

static vkern_status upload_operand(check *check, const product *whole, int which) {
    const matrix *stored = &whole->of[which];
    const int64_t extent = product_extent(whole, which);
    const int64_t period = which == MATRIX_A ? ROW_PERIOD : COLUMN_PERIOD;
    const int64_t line_step = stored->along_k ? stored->leading : 1;
    const int64_t k_step = stored->along_k ? 1 : stored->leading;
    for (int64_t first = 0; first < period; first++)
        for (int64_t k = 0; k < whole->k; k++) {
            uint64_t bits = 0;
            TRY(dtype_encode(stored->dtype, element_of(which, first, k), &bits));
            for (int64_t line = first; line < extent; line += period)
                check->halves[line * line_step + k * k_step] = (uint16_t)bits;
        }
    return gpu_upload(check->gpu, &check->buffers[which], 0, check->halves, 2 * extent * whole->k);
}

static bool is_right_in_row(const check *check, const product *whole, int64_t first_row) {
    double a[SIDE];
    for (int64_t k = 0; k < whole->k; k++)
        a[k] = element_of(MATRIX_A, first_row, k);
    for (int64_t first_column = 0; first_column < COLUMN_PERIOD; first_column++) {
        double sum = 0, size = 0;
        for (int64_t k = 0; k < whole->k; k++) {
            const double term = a[k] * element_of(MATRIX_B, first_column, k);
            sum += term;
            size += fabs(term);
        }
        for (int64_t row = first_row; row < whole->m; row += ROW_PERIOD)
            for (int64_t column = first_column; column < whole->n; column += COLUMN_PERIOD)
                if (!(fabs(check->result[row * whole->n + column] - sum) <= TOLERANCE * size))
                    return false;
    }
    return true;
}

/* It runs the job, and judges the last batch, which starts as NaNs. */
static vkern_status judge(check *check, entrant *of) {
    const product whole = product_of((const matmul_problem *)of->problem, NULL);
    const int64_t bytes = 4 * whole.m * whole.n, last = 4 * product_outputs(&whole) - bytes;
    const gpu_buffer *c = &check->buffers[MATRIX_C];
    TRY(upload_operand(check, &whole, MATRIX_A));
    TRY(upload_operand(check, &whole, MATRIX_B));
    TRY(gpu_upload(check->gpu, c, last, memset(check->result, 0xff, (size_t)bytes), bytes));
    gpu_job job = {0};
    record(&(entry){check, of->problem}, &of->config, &job);
    const vkern_status status = gpu_run(check->gpu, &job);
    job_release(&job);
    TRY(status);
    TRY(gpu_download(check->gpu, c, last, check->result, bytes));
    of->is_right = true;
    for (int64_t row = 0; row < ROW_PERIOD && of->is_right; row++)
        of->is_right = is_right_in_row(check, &whole, row);
    return VKERN_OK;
}

static vkern_status time_once(const check *check, gpu_timer *timer, entrant *of) {
    gpu_job job = {0};
    record(&(entry){check, of->problem}, &of->config, &job);
    const vkern_status status = gpu_timer_run(timer, &job);
    job_release(&job);
    TRY(status);
    double seconds = 0;
    TRY(gpu_timer_read(timer, &seconds));
    of->seconds = fmin(of->seconds, seconds);
    return VKERN_OK;
}

/* In turns, so that a clock that is still rising favours none. */
static vkern_status time_all(check *check) {
    gpu_timer *timer = NULL;
    vkern_status status = gpu_timer_create(check->gpu, &timer);
    const double end = os_now() + TIMING_SECONDS;
    for (int round = 0; status == VKERN_OK && (round < FEWEST_ROUNDS || os_now() < end); round++)
        for (subject each = PLAIN; each <= DOT_F16 && status == VKERN_OK; each++)
            if (each == PLAIN || check->entrants[each].is_right)
                status = time_once(check, timer, &check->entrants[each]);
    gpu_timer_destroy(timer);
    return status;
}

static vkern_status set_up(check *check) {
    const gpu_info *gpu = gpu_get_info(check->gpu);
    const gpu_accelerators hoped = gpu_hoped_accelerators(gpu);
    const gpu_accelerators with[SUBJECTS] = {[MATRIX_F16] = {.matrix_f16 = hoped.matrix_f16},
                                             [DOT_F16] = {.dot_f16 = hoped.dot_f16},
                                             [TRANSPOSED_F16] = {.matrix_f16 = hoped.matrix_f16},
                                             [MATRIX_BF16] = {.matrix_bf16 = hoped.matrix_bf16}};
    check->side = gpu_is_software(gpu) ? SIDE_ON_A_CPU : SIDE;
    check->batches = CLAMP(gpu->processors / 4, 2, 32);
    for (subject each = PLAIN; each < SUBJECTS; each++) {
        check->entrants[each] = (entrant){.with = with[each], .seconds = INFINITY};
        if (each == PLAIN ||
            with[each].matrix_f16 + with[each].matrix_bf16 + with[each].dot_f16 > 0)
            TRY(describe(check, each));
    }
    const int64_t elements = (int64_t)SIDE * SIDE;
    for (int i = 0; i < MATRIX_COUNT; i++)
        TRY(gpu_allocate(check->gpu, elements * (i == MATRIX_C ? INT64_C(4) * check->batches : 2),
                         &check->buffers[i]));
    check->halves = malloc((size_t)elements * sizeof *check->halves);
    check->result = malloc((size_t)elements * sizeof *check->result);
    return check->halves && check->result ? VKERN_OK : FAIL_HOST_MEMORY();
}

static bool uses_its_accelerator(const entrant *of) {
    return takes_matrix_units(of->config.of[ALGORITHM]) || of->config.of[PAIRS];
}

/* Those that are timed come last, since their operands must stay. */
static vkern_status run(check *check) {
    os_parallel_for(SUBJECTS, prepare, NULL, check);
    bool any_is_timed = false;
    for (subject each = SUBJECTS - 1; each > PLAIN; each--) {
        entrant *of = &check->entrants[each];
        if (of->status == VKERN_ERROR_OUT_OF_MEMORY)
            return of->status;
        if (of->problem && of->status == VKERN_OK && uses_its_accelerator(of))
            TRY(judge(check, of));
        any_is_timed |= each <= DOT_F16 && of->is_right;
    }
    return any_is_timed ? time_all(check) : VKERN_OK;
}

static double speed_of(const check *check, subject subject, enum subject witness) {
    const double speed = check->entrants[PLAIN].seconds / check->entrants[subject].seconds;
    return check->entrants[witness].is_right && speed >= LEAST_GAIN
               ? fmin(round(10 * speed) / 10, GPU_FASTEST_MATRIX_UNITS)
               : 0;
}

vkern_status accelerators_check(const gpu *twin, gpu_accelerators *found) {
    check check = {0};
    TRY(gpu_open(&(gpu_options){.twin = twin, .memory_limit = UINT64_MAX}, &check.gpu));
    vkern_status status = set_up(&check);
    if (status == VKERN_OK)
        status = run(&check);
    *found = (gpu_accelerators){.are_known = true};
    if (status == VKERN_OK) {
        found->matrix_f16 = speed_of(&check, MATRIX_F16, TRANSPOSED_F16);
        found->matrix_bf16 = speed_of(&check, MATRIX_F16, MATRIX_BF16);
        found->dot_f16 = speed_of(&check, DOT_F16, DOT_F16);
    }
    const bool is_lost = status == VKERN_ERROR_DEVICE && !gpu_has_starved(check.gpu);
    for (subject each = PLAIN; each < SUBJECTS; each++)
        free(check.entrants[each].problem);
    for (int i = 0; i < MATRIX_COUNT; i++)
        gpu_free(check.gpu, &check.buffers[i]);
    free(check.halves);
    free(check.result);
    gpu_close(check.gpu);
    return is_lost ? VKERN_OK : status;
}
