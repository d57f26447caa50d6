/* Going through the problems, and then through the transforms of a sweep. */
#include "bench/accuracy/accuracy.h"

#include "os/process.h"
#include "tune/ragged.h"
#include <math.h>

/* So many are compiled and checked side by side, if memory allows. */
enum { MOST_AT_ONCE = 256 };

/* Each radix, Rader's and Bluestein's methods, and several passes, with odd and even periods. */
static const int64_t usual_lengths[] = {30, 256, 1001, 1009, 2038, 30375, 65537};
static const int64_t usual_sides[] = {5, 12, 17};

static vkern_status judge(vkern_device *device, const problem *problem, finding *found) {
    trial trial;
    checker checker = {0};
    verdict verdict = {.error = NAN};
    vkern_status status = trial_create(device->gpu, problem, false, &trial);
    trial.for_kernels = &device->for_kernels;
    found->tolerance = trial.example.tolerance;
    const compiler compiler = trial_compiler(&trial);
    const config chosen = status == VKERN_OK
                              ? selector_choose(device->selector, problem, &compiler).config
                              : (config){0};
    /* Only a user's default can fail, and it leaves the reason. */
    if (status == VKERN_OK && !config_is_valid(&device->for_kernels, problem, &chosen))
        status = VKERN_ERROR_ARGUMENT;
    if (status == VKERN_OK)
        status = checker_create(&trial, &checker);
    if (status == VKERN_OK)
        status = checker_judge(&checker, &chosen, &verdict);
    checker_release(&checker);
    trial_release(&trial);
    found->error = verdict.error;
    problem_text where = {""};
    if (status == VKERN_OK && !verdict.fault)
        status = judge_on_ragged(device->gpu, problem, &chosen, &verdict, &where);
    if (status == VKERN_OK && verdict.fault)
        return FAIL(VKERN_ERROR_DEVICE, "%s%s%s%s", where.text, where.text[0] ? ": " : "",
                    verdict.fault, verdict.detail.text);
    return status;
}

static void check_problems(const device_run *run, accuracy_record *record) {
    for (size_t i = 0; i < run->work->list.count; i++) {
        const problem *problem = run->work->list.items[i].problem;
        finding found = {.problem = problem_print(problem), .error = NAN};
        if (judge(run->device, problem, &found) != VKERN_OK)
            text_append(found.fault, sizeof found.fault, "%s", vkern_last_error());
        accuracy_add(record, &found);
    }
}

typedef struct batch {
    vkern_device *device;
    accuracy_record *record;
    int64_t bytes, most_bytes;
    size_t count;
    transform_case cases[MOST_AT_ONCE];
} batch;

static void check_one(void *context, size_t index) {
    batch *all = context;
    transform_check(all->device, &all->cases[index]);
}

static void check_batch(batch *all) {
    os_parallel_for(all->count, check_one, NULL, all);
    for (size_t i = 0; i < all->count; i++)
        for (int j = 0; j < all->cases[i].finding_count; j++)
            accuracy_add(all->record, &all->cases[i].findings[j]);
    all->count = 0;
    all->bytes = 0;
}

static void add_case(batch *all, const transform_case *next) {
    /* Only as many run at a time as there are processors. */
    const int64_t bytes = MAX(all->bytes, transform_check_bytes(next));
    const int64_t running = MIN((int64_t)all->count + 1, os_cpu_count());
    if (all->count == MOST_AT_ONCE || running * bytes > all->most_bytes)
        check_batch(all);
    all->bytes = MAX(all->bytes, transform_check_bytes(next));
    all->cases[all->count++] = *next;
}

static bool takes_length(const sweep *sweep, int64_t length) {
    if (sweep->prime_count == 0)
        return !sweep->only_large_primes || !is_smooth(length);
    for (int i = 0; i < sweep->prime_count; i++)
        while (length % sweep->primes[i] == 0)
            length /= sweep->primes[i];
    return length == 1;
}

static void add_length(batch *all, const sweep *sweep, int64_t length) {
    if (!takes_length(sweep, length))
        return;
    for (int i = 0; i < 2 * (FFT_DST4 + 1); i++) {
        const fft_kind kind = (fft_kind)(i / 2);
        const vkern_dtype real = i % 2 ? VKERN_F64 : VKERN_F32;
        if (!(sweep->kinds >> kind & 1) || !(sweep->precisions >> real & 1) ||
            (kind == FFT_DCT1 && length == 1))
            continue;
        uint64_t state = sweep->seed * UINT64_C(0xd1342543de82ef95) + (uint64_t)(32 * length + i);
        if (ldexp((double)(splitmix64(&state) >> 11), -53) >= sweep->fraction)
            continue;
        transform_case next = {.kind = kind,
                               .real = real,
                               .is_inverse = kind == FFT_C2R,
                               .ndim = sweep->ndim,
                               .length = length,
                               .placements = sweep->placements,
                               .seed = splitmix64(&state)};
        add_case(all, &next);
        next.is_inverse = true;
        if (kind == FFT_C2C)
            add_case(all, &next);
    }
}

static vkern_status check_sweep(vkern_device *device, const sweep *sweep, accuracy_record *record) {
    batch *all = calloc(1, sizeof *all);
    if (!all)
        return FAIL_HOST_MEMORY();
    all->device = device;
    all->record = record;
    all->most_bytes = MIN(os_memory_bytes(), (int64_t)gpu_get_memory(device->gpu).limit_bytes) / 2;
    for (int64_t length = sweep->first; length > 0 && length <= sweep->last; length++)
        add_length(all, sweep, length);
    for (size_t i = 0; i < COUNT_OF(usual_lengths) && !sweep->first && sweep->ndim == 1; i++)
        add_length(all, sweep, usual_lengths[i]);
    for (size_t i = 0; i < COUNT_OF(usual_sides) && !sweep->first && sweep->ndim > 1; i++)
        if (pow((double)usual_sides[i], sweep->ndim) <= 4 * MIB)
            add_length(all, sweep, usual_sides[i]);
    check_batch(all);
    free(all);
    return VKERN_OK;
}

typedef struct accuracy_request {
    const command *command;
    sweep sweep;
    const char *json; /* may be NULL */
} accuracy_request;

static int check_device(const device_run *run, void *context) {
    const accuracy_request *request = context;
    const command *command = request->command;
    sweep sweep = request->sweep;
    if (request->json && run->devices_left > 1)
        return command_fail_usage(command, "a JSON file holds one device; choose it with --gpu");
    const bool names_work = command->names_problems || command->templates;
    const bool sweeps =
        sweep.is_asked_for || (!names_work && workload_takes(run->work, &fft_family));
    if (sweeps && sweep.precisions >> VKERN_F32 & 1 && sweep.precisions >> VKERN_F64 & 1 &&
        !vkern_device_supports(run->device, VKERN_F64)) {
        command_say(command, "double precision is left out, since this device lacks it");
        sweep.precisions = 1U << VKERN_F32;
    }
    accuracy_record record;
    accuracy_begin(&record, gpu_get_info(run->device->gpu), request->json);
    if (names_work || !sweep.is_asked_for)
        check_problems(run, &record);
    int exit_status = EXIT_DONE;
    if (sweeps && check_sweep(run->device, &sweep, &record) != VKERN_OK)
        exit_status = command_fail(command);
    if (accuracy_end(&record, request->json) != VKERN_OK)
        exit_status = command_fail(command);
    if (record.failed > 0)
        command_say(command, "%zu of %zu checks failed", record.failed,
                    record.failed + record.passed);
    if (record.passed + record.failed == 0)
        return command_fail_usage(command, "these options leave nothing to check");
    return record.failed > 0 ? EXIT_FAILED : exit_status;
}

int check_accuracy(const request *request) {
    const command *command = request->command;
    accuracy_request asked = {.command = command, .json = option_of(request, OPTION_JSON)};
    if (sweep_read(&command->own_options[OPTION_FIRST_OF_ACCURACY], &asked.sweep) != VKERN_OK)
        return command_fail_usage(command, vkern_last_error());
    /* A sweep's thousands of pipelines would push the user's own out of the cache. */
    return command_for_each_device(command, "off", check_device, &asked);
}
