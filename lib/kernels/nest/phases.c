/* From a nest's steps to instructions, loop by loop. */
#include "kernels/nest/code.h"

#include "kernels/expression/ops.h"

static uint32_t size_of(vkern_dtype dtype) {
    return (uint32_t)__builtin_ctzll((uint64_t)dtype_bytes(dtype));
}

static reg add_scalar(coder *coder, const nest_step *step) {
    const int64_t bytes = dtype_bytes(step->dtype);
    /* In a shader, the bits above a narrow element are 0. */
    const uint64_t mask = UINT64_MAX >> (64 - 8 * bytes);
    return coder_argument(coder, coder->operands->scalars[step->at].bits & mask, bytes > 4 ? 2 : 1);
}

static reg add_staged_load(coder *coder, const nest_step *step, bool is_packed) {
    const nest *of = coder->nest;
    const affine *place = &of->places[step->place];
    const uint32_t first_word = (uint32_t)nest_staging(of, &coder->pass->config, step).column_words;
    instruction load = {CODE_LOAD_STAGED, BY_ELEMENT | BY_SLOT, {coder_offset_of_matrix(coder, place)},
                        .details = {coder->span_of[step->at], size_of(step->dtype), first_word, is_packed}};
    for (int i = 1; i <= 2; i++)
        load.sources[i] = coder_number(coder, place->strides[of->base.ndim - 3 + i]);
    return coder_add(coder, load, FETCHES);
}

static reg add_load(coder *coder, const nest_step *step) {
    const staged_as staged = nest_staged_as(coder->nest, step, &coder->pass->config);
    if (staged != NOT_STAGED)
        return add_staged_load(coder, step, staged == STAGED_PACKED);
    const affine *place = &coder->nest->places[step->place];
    const bool is_run = coder_is_run(coder, step);
    instruction load = {is_run ? CODE_LOAD_RUN : CODE_LOAD,
                        is_run ? BY_ELEMENT : 0,
                        {coder_offset(coder, place, is_run)},
                        .details = {coder->span_of[step->at], size_of(step->dtype)}};
    if (is_run && dtype_bytes(step->dtype) * coder->pass->config.of[NEST_VECTOR] > 16) {
        const unsigned side = coder->pass->config.of[NEST_ACROSS] ? IN_ROWS : IN_POSITIONS;
        load.sources[1] = coder_elements_left(coder, side, &load.flags);
    }
    return coder_add(coder, load, FETCHES);
}

/* The routine of pow takes these ways too, so the bits are the same. */
static int plain_power(const coder *coder, const nest_step *step) {
    const nest_step *exponent = &coder->nest->steps[step->operands[1]];
    if (step->op != VKERN_OP_POW || exponent->kind != STEP_SCALAR || !dtype_is_floating(step->dtype))
        return 0;
    const uint64_t bits = coder->operands->scalars[exponent->at].bits;
    const double value = dtype_decode(step->dtype, (uint32_t[]){(uint32_t)bits, (uint32_t)(bits >> 32)});
    return value == 2 ? VKERN_OP_SQUARE : value == 3 ? OP_CUBE : 0;
}

static reg add_application(coder *coder, const nest_step *step, section earliest) {
    const int power = plain_power(coder, step);
    instruction made = {CODE_APPLY, step->may_flush ? IS_IN_RANGE : 0,
                        .details = {power ? (uint32_t)power : step->op,
                                    nest_dtype(coder->nest, step->operands[0]), step->dtype}};
    for (int i = 0; i < (power ? 1 : NEST_MAX_ARITY) && step->operands[i]; i++) {
        made.sources[i] = coder_value(coder, step->operands[i], earliest);
        made.details[3]++;
    }
    return coder_add(coder, made, earliest);
}

static uint32_t number_of(const coder *coder, const nest_step *reduction) {
    uint32_t number = 0;
    for (const nest_step *step = coder->nest->steps + 1; step < reduction; step++)
        number += step->kind == STEP_REDUCE;
    return number;
}

enum { FINISHED, FIRST_PART, SECOND_PART };

static reg add_result(coder *coder, const nest_step *step, uint32_t part) {
    const bool counts = part == FINISHED && step->operands[1] && !reduction_gives_indices(step->op);
    const reg count = counts ? coder_value(coder, step->operands[1], ROW_STEPS) : 0;
    const uint32_t flags = coder->pass->rows.vector > 1 ? BY_ELEMENT : 0;
    return coder_add(coder, (instruction){CODE_RESULT, flags, {count}, .details = {number_of(coder, step), 0, part}},
                     ROW_STEPS);
}

reg coder_value(coder *coder, nest_value value, section earliest) {
    const nest_step *step = &coder->nest->steps[value];
    reg *known = &coder->of_step[value];
    if (*known && (earliest >= STEPS || coder->instructions.items[*known].section < STEPS))
        return *known;
    switch (step->kind) {
    case STEP_SCALAR:
        return *known = add_scalar(coder, step);
    case STEP_INDEX:
        return *known = coder_offset(coder, &coder->nest->places[step->place], false);
    case STEP_LOAD:
        return *known = add_load(coder, step);
    case STEP_REDUCE:
        return *known = add_result(coder, step, FINISHED);
    default:
        return *known = add_application(coder, step, earliest);
    }
}

static void add_store(coder *coder, const nest_step *step) {
    const affine *place = &coder->nest->places[step->place];
    const bool is_in_loop = step_is_in_loop(coder->nest, step);
    const bool is_run = coder_is_run(coder, step);
    instruction store = {is_run ? CODE_STORE_RUN : CODE_STORE,
                         is_run ? BY_ELEMENT : 0,
                         {coder_value(coder, step->operands[0], STEPS)},
                         .details = {coder->span_of[step->at], size_of(step->dtype)}};
    store.sources[1] =
        coder_elements_left(coder, IN_ROWS | (is_in_loop ? IN_POSITIONS : IN_FIRST_LANE), &store.flags);
    store.sources[2] = coder_offset(coder, place, is_run);
    coder_add(coder, store, SINKS);
}

/* A partial result's part lies in an element of this size; 0 if there is none. */
static uint32_t size_of_part(const nest *of, const nest_step *step, uint32_t part) {
    const vkern_dtype elements = nest_dtype(of, step->operands[0]);
    const int32_t words = part == FIRST_PART ? reduction_first_words(step->op, elements)
                                             : reduction_second_words(step->op, elements);
    return words ? (uint32_t)MIN(words + 1, 4) : 0;
}

/* Where a part's elements begin, in bytes. With no step, it is where all end. */
static int64_t start_of_part(const nest *of, const nest_step *wanted, uint32_t part,
                             int64_t splits) {
    const int64_t count = round_up(nest_count(of, ~nest_position_axes(of)) * splits, 4);
    int64_t bytes = 0;
    for (const nest_step *step = of->steps + 1; step <= of->steps + of->step_count; step++)
        for (uint32_t each = FIRST_PART; step->kind == STEP_REDUCE && each <= SECOND_PART; each++) {
            if (step == wanted && each == part)
                return bytes;
            bytes += size_of_part(of, step, each) ? count << size_of_part(of, step, each) : 0;
        }
    return bytes;
}

int64_t nest_partial_bytes(const nest *of, int64_t splits) {
    return start_of_part(of, NULL, 0, splits);
}

/* Neighbouring invocations of the next pass find neighbouring parts. */
static reg offset_of_part(coder *coder, const nest_step *step, uint32_t part, reg split,
                          int64_t splits) {
    const nest *of = coder->nest;
    const bool is_across = coder->pass->config.of[NEST_ACROSS];
    const affine row = affine_dense(of, ~nest_position_axes(of));
    const affine start = {.offset = start_of_part(of, step, part, splits) >> size_of_part(of, step, part)};
    const affine place = affine_sum(start, &row, is_across ? 1 : splits);
    const reg stride = coder_number(coder, is_across ? nest_count(of, ~nest_position_axes(of)) : 1);
    return coder_integer(coder, VKERN_OP_ADD, coder_offset(coder, &place, false),
                         coder_integer(coder, VKERN_OP_MUL, split, stride, 0), 0);
}

static reg load_part(coder *coder, const nest_step *step, uint32_t part) {
    const uint32_t size = size_of_part(coder->nest, step, part);
    if (!size)
        return 0;
    const reg offset =
        offset_of_part(coder, step, part, coder_unit(coder, false), coder->pass->positions.units);
    return coder_add(coder, (instruction){CODE_LOAD, 0, {offset}, .details = {coder->partials_read, size}},
                     FETCHES);
}

static void store_part(coder *coder, const nest_step *step, uint32_t part) {
    const uint32_t size = size_of_part(coder->nest, step, part);
    if (!size)
        return;
    instruction store = {CODE_STORE, 0, {add_result(coder, step, part)}, .details = {coder->partials_written, size}};
    store.sources[1] = coder_elements_left(coder, IN_ROWS | IN_FIRST_LANE, &store.flags);
    store.sources[2] =
        offset_of_part(coder, step, part, coder_seat(coder, SEAT_SPLIT), coder->pass->splits);
    coder_add(coder, store, SINKS);
}

static void add_reduction(coder *coder, const nest_step *step) {
    const bool is_first = coder->pass->is_first;
    instruction made = {CODE_REDUCE, step->may_flush && is_first ? IS_IN_RANGE : 0,
                        .details = {number_of(coder, step)}};
    made.sources[0] =
        is_first ? coder_value(coder, step->operands[0], STEPS) : load_part(coder, step, FIRST_PART);
    made.sources[1] = coder_elements_left(coder, IN_POSITIONS, &made.flags);
    if (!is_first)
        made.sources[2] = load_part(coder, step, SECOND_PART);
    else if (reduction_gives_indices(step->op))
        made.sources[2] = coder_value(coder, step->operands[1], FETCHES);
    coder->reductions[made.details[0]] =
        (coded_reduction){step->op, nest_dtype(coder->nest, step->operands[0])};
    coder_add(coder, made, SINKS);
}

/* All stores wait for the last loop, so that one in place changes nothing that is loaded again. */
static void add_loop(coder *coder) {
    const nest *of = coder->nest;
    const bool stores = coder->pass->is_first && coder->phase + 1 == of->loop_count;
    for (int at = 1; at <= of->step_count && coder->pass->config.of[NEST_ROUNDS] > 1; at++)
        coder->of_step[at] = step_is_in_loop(of, &of->steps[at]) ? 0 : coder->of_step[at];
    for (const nest_step *step = of->steps + 1; step <= of->steps + of->step_count; step++)
        if (step->kind == STEP_REDUCE && step->phase == coder->phase + 1)
            add_reduction(coder, step);
        else if (step->kind == STEP_STORE && step_is_in_loop(of, step) && stores)
            add_store(coder, step);
    if (coder->pass->is_first && coder->status == VKERN_OK)
        coder_speculate(coder);
}

void coder_add_phases(coder *coder) {
    const nest *of = coder->nest;
    for (coder->phase = 0; coder->phase < of->loop_count; coder->phase++)
        add_loop(coder);
    for (const nest_step *step = of->steps + 1; step <= of->steps + of->step_count; step++)
        if (step->kind == STEP_REDUCE && coder->pass->splits > 1) {
            store_part(coder, step, FIRST_PART);
            store_part(coder, step, SECOND_PART);
        } else if (step->kind == STEP_STORE && !step_is_in_loop(of, step) && coder->pass->splits == 1) {
            add_store(coder, step);
        }
}
