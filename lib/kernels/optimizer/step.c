#include "kernels/optimizer/step.h"

#include "base/numbers.h"
#include "kernels/map/map.h"

extern const gpu_shader shader_optimizer_step_32, shader_optimizer_step_64;

/* As in the shader. */
enum { WORKGROUP = 128, UNROLL = 2, RULE_WORDS = 16, ENTRY_WORDS = 2 * STEP_OPERANDS + 2 };

/* So few weights gain more from dispatches of their own, which need no table and no barrier. */
enum { FEW_WEIGHTS = 8 };

/* What the weights of one dispatch share. It is compared as bytes. */
typedef struct kind_of_step {
    int32_t workgroup, is_wide, has_first, has_second, divides_last, has_table, has_list,
        is_controlled, counts_skips;
    uint32_t is_double, rule[RULE_WORDS];
} kind_of_step;

typedef struct packed_step {
    kind_of_step kind;
    view of[STEP_OPERANDS];
    gpu_span decision;
    bool is_dispatched;
} packed_step;

static vkern_status pack(encoder *encoder, const weight_step *given, const gpu_span *decision,
                         packed_step *made) {
    memcpy(made->of, given->of, sizeof made->of);
    view *gradient = &made->of[STEP_GRADIENT], *weight = &made->of[STEP_WEIGHT];
    TRY(views_may_overlap(gradient, weight) ? encoder_pack(encoder, gradient)
                                            : encoder_pack_as(encoder, weight->dtype, gradient));
    TRY(encoder_pack_as(encoder, weight->dtype, weight));
    made->decision = *decision;
    const step_rule *rule = &given->rule;
    made->is_dispatched = layout_count(&weight->layout) == 0;
    made->kind =
        (kind_of_step){WORKGROUP,
                       layout_count(&weight->layout) % 4 == 0 &&
                           alignment_of(gradient->span.address | weight->span.address) == 16,
                       made->of[STEP_FIRST].dtype != 0,
                       made->of[STEP_SECOND].dtype != 0,
                       rule->divides_last,
                       .is_controlled = decision->end > 0,
                       .counts_skips = made->of[STEP_SKIPS].dtype != 0,
                       .is_double = weight->dtype == VKERN_F64};
    const double reals[] = {rule->shrink,     rule->rate,         rule->first_decay,
                            rule->first_gain, rule->second_decay, rule->second_gain,
                            rule->root_scale, rule->epsilon};
    dtype_encode_reals(weight->dtype, reals, COUNT_OF(reals), made->kind.rule);
    return VKERN_OK;
}

static void unpack(encoder *encoder, const weight_step *given, const packed_step *packed) {
    if (packed->of[STEP_WEIGHT].span.in_scratch)
        map_copy(encoder, &packed->of[STEP_WEIGHT], &given->of[STEP_WEIGHT]);
}

static int64_t units_of(const packed_step *step) {
    return layout_count(&step->of[STEP_WEIGHT].layout) / (step->kind.is_wide ? 4 : 1);
}

static int64_t groups_of(const packed_step *step) {
    return ceil_div(units_of(step), (int64_t)WORKGROUP * UNROLL);
}

/* `count` is that of the units, or with a list that of its entries. */
static void dispatch(gpu_job *job, const kind_of_step *kind,
                     const gpu_span spans[2 + STEP_OPERANDS], int64_t count, int64_t groups) {
    uint32_t arguments[1 + RULE_WORDS] = {(uint32_t)count};
    memcpy(arguments + 1, kind->rule, sizeof kind->rule);
    enum { FLOPS_OF_A_QUAD = 2048 }; /* which stand for the bytes that a list hides */
    job_dispatch(
        job,
        &(gpu_dispatch){
            .shader = kind->is_double ? &shader_optimizer_step_64 : &shader_optimizer_step_32,
            .groups = groups,
            .flops = kind->has_list ? (double)groups * WORKGROUP * UNROLL * FLOPS_OF_A_QUAD : 0,
            .constants = kind,
            .constant_bytes = offsetof(kind_of_step, is_double),
            .spans = spans,
            .input_count = 3,
            .output_count = STEP_OPERANDS - 1,
            .arguments = arguments,
            .argument_bytes = kind->has_table ? sizeof *arguments : sizeof arguments});
}

static vkern_status step_alone(encoder *encoder, const weight_step *given,
                               const gpu_span *decision) {
    packed_step own;
    TRY(pack(encoder, given, decision, &own));
    gpu_job *job = &encoder->job;
    own.kind.has_table = job->has_state;
    gpu_span spans[2 + STEP_OPERANDS] = {{0}, *decision};
    if (job->has_state)
        spans[0] = job_table(job, own.kind.rule, RULE_WORDS >> !own.kind.is_double);
    for (int i = 0; i < STEP_OPERANDS; i++)
        spans[2 + i] = own.of[i].span;
    dispatch(job, &own.kind, spans, units_of(&own), groups_of(&own));
    unpack(encoder, given, &own);
    return VKERN_OK;
}

static bool joins(const packed_step *step, const packed_step *first) {
    return !step->is_dispatched && memcmp(&step->kind, &first->kind, sizeof step->kind) == 0;
}

/* The first of them, and all like it. `words` has room for their table. */
static void dispatch_list(gpu_job *job, packed_step *steps, size_t count, uint32_t *words) {
    uint32_t *entry = words + RULE_WORDS;
    int64_t groups = 0;
    memcpy(words, steps->kind.rule, sizeof steps->kind.rule);
    for (const packed_step *each = steps; each < steps + count; each++)
        if (joins(each, steps)) {
            /* Until they are filled in, the addresses tell the table from any other. */
            for (int i = 0; i < 2 * STEP_OPERANDS; i++)
                *entry++ = (uint32_t)job->step_count;
            *entry++ = (uint32_t)groups;
            *entry++ = (uint32_t)units_of(each);
            groups += groups_of(each);
        }
    const gpu_span table = job_table(job, words, (int)(entry - words));
    int64_t listed = 0;
    for (packed_step *each = steps; each < steps + count; each++)
        if (joins(each, steps)) {
            const gpu_span place = span_advanced(table, 4 * (RULE_WORDS + ENTRY_WORDS * listed++));
            gpu_span spans[STEP_OPERANDS];
            for (int i = 0; i < STEP_OPERANDS; i++)
                spans[i] = each->of[i].span;
            job_list_operands(job, &place, spans, 1, STEP_OPERANDS - 1);
            each->is_dispatched = true;
        }
    kind_of_step kind = steps->kind;
    kind.has_table = kind.has_list = true;
    dispatch(job, &kind, (gpu_span[2 + STEP_OPERANDS]){table, steps->decision}, listed, groups);
}

static vkern_status step_together(encoder *encoder, const weight_step *given, size_t count,
                                  const gpu_span *decision, packed_step *steps, uint32_t *words) {
    for (size_t i = 0; i < count; i++)
        TRY(pack(encoder, &given[i], decision, &steps[i]));
    job_barrier(&encoder->job);
    for (size_t i = 0; i < count; i++)
        if (!steps[i].is_dispatched)
            dispatch_list(&encoder->job, steps + i, count - i, words);
    job_barrier(&encoder->job);
    for (size_t i = 0; i < count; i++)
        unpack(encoder, &given[i], &steps[i]);
    return VKERN_OK;
}

typedef struct reach {
    uint64_t begin, end;
    bool is_written;
} reach;

static int by_beginning(const void *first, const void *second) {
    const reach *a = first, *b = second;
    return (a->begin > b->begin) - (a->begin < b->begin);
}

/* Whether no weight is, or overlaps, another or a gradient. Moments are the optimizer's own. */
static bool are_independent(const weight_step *steps, size_t count, reach *reaches) {
    for (size_t i = 0; i < 2 * count; i++) {
        const gpu_span *span = &steps[i / 2].of[i % 2].span;
        reaches[i] = (reach){span->begin, span->end, i % 2 == STEP_WEIGHT};
    }
    qsort(reaches, 2 * count, sizeof *reaches, by_beginning);
    uint64_t used = 0, written = 0;
    for (const reach *each = reaches; each < reaches + 2 * count; each++) {
        if (each->begin < each->end && each->begin < (each->is_written ? used : written))
            return false;
        used = MAX(used, each->end);
        written = MAX(written, each->is_written ? each->end : 0);
    }
    return true;
}

static vkern_status step_in_order(encoder *encoder, const weight_step *steps, size_t count,
                                  const gpu_span *decision) {
    for (size_t i = 0; i < count; i++)
        TRY(step_alone(encoder, &steps[i], decision));
    return VKERN_OK;
}

vkern_status optimizer_steps(encoder *encoder, const weight_step *steps, size_t count,
                             const gpu_span *decision) {
    if (count <= FEW_WEIGHTS)
        return step_in_order(encoder, steps, count, decision);
    reach *reaches = malloc(2 * count * sizeof *reaches);
    packed_step *packed = malloc(count * sizeof *packed);
    uint32_t *words = malloc((RULE_WORDS + ENTRY_WORDS * count) * sizeof *words);
    const vkern_status status = !reaches || !packed || !words ? FAIL_HOST_MEMORY()
                                : are_independent(steps, count, reaches)
                                    ? step_together(encoder, steps, count, decision, packed, words)
                                    : step_in_order(encoder, steps, count, decision);
    free(reaches);
    free(packed);
    free(words);
    return status;
}
