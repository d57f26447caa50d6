/* From a nest's steps to instructions, loop by loop. */
#include "kernels/nest/code.h"

#include "kernels/nest/routines.h"
#include <math.h>

static uint32_t size_of(vkern_dtype dtype) {
    return (uint32_t)__builtin_ctzll((uint64_t)dtype_bytes(dtype));
}

static reg add_scalar(coder *coder, vkern_dtype dtype, scalar value) {
    const int64_t bytes = dtype_bytes(dtype);
    /* In a shader, the bits above a narrow element are 0. */
    const uint64_t mask = UINT64_MAX >> (64 - 8 * bytes);
    return coder_argument(coder, value.bits & mask, bytes > 4 ? 2 : 1);
}

/* Any driver can index a gibibyte from an address, forwards. */
static uint32_t nearness_of(const nest *of, const nest_step *load) {
    int64_t least = 0, most = 0;
    affine_range(of, &of->places[load->place], &least, &most);
    return least >= 0 && most * dtype_bytes(load->dtype) < GIB ? IS_NEAR : 0;
}

static reg add_staged_load(coder *coder, const nest_step *step, bool is_packed) {
    const nest *of = coder->nest;
    const affine *place = &of->places[step->place];
    const uint32_t first_word = (uint32_t)nest_staging(of, &coder->pass->config, step).column_words;
    instruction load = {
        CODE_LOAD_STAGED,
        BY_ELEMENT | BY_SLOT,
        {coder_offset_of_matrix(coder, place)},
        .details = {coder->span_of[step->at], size_of(step->dtype), first_word, is_packed}};
    for (int i = 1; i <= 2; i++)
        load.sources[i] = coder_number(coder, place->strides[of->base.ndim - 3 + i]);
    return coder_add(coder, load, FETCHES);
}

/* Neighbours in a stencil then share their loads, and what they compute of them. */
static reg add_shifted_load(coder *coder, const nest_step *step, int64_t shift) {
    const int32_t *own = coder->pass->config.of;
    instruction joined = {CODE_SHIFT, .details = {(uint32_t)shift}};
    uint32_t flags = 0;
    const reg left = coder_elements_left(coder, own[NEST_ACROSS] ? IN_ROWS : IN_POSITIONS, &flags);
    affine place = coder->nest->places[step->place];
    place.offset -= shift;
    reg offsets[2] = {coder_offset(coder, &place, true)};
    place.offset += own[NEST_VECTOR];
    offsets[1] = coder_offset(coder, &place, true);
    if (flags & MAY_BE_PARTIAL) {
        const reg in_first = coder_constant(coder, (uint32_t)(own[NEST_VECTOR] - shift));
        offsets[1] = coder_integer(coder, VKERN_OP_WHERE,
                                   coder_integer(coder, VKERN_OP_GT, left, in_first, 0), offsets[1],
                                   offsets[0]);
    }
    for (int i = 0; i < 2; i++)
        joined.sources[i] =
            coder_add(coder,
                      (instruction){CODE_LOAD_RUN,
                                    BY_ELEMENT | nearness_of(coder->nest, step),
                                    {offsets[i]},
                                    .details = {coder->span_of[step->at], size_of(step->dtype)}},
                      FETCHES);
    return coder_add(coder, joined, FETCHES);
}

static instruction at_port(code_kind kind, const nest_step *step, bool may_flush) {
    return (instruction){kind, BY_ELEMENT | BY_SLOT | (may_flush ? IS_IN_RANGE : 0),
                         .details = {size_of(step->dtype)}};
}

static reg add_load(coder *coder, const nest_step *step) {
    if (pass_has_port(coder->nest, coder->pass, step->at))
        return coder_add(coder, at_port(CODE_TAKE, step, step->may_flush), FETCHES);
    const staged_as staged = nest_staged_as(coder->nest, step, &coder->pass->config);
    if (staged != NOT_STAGED)
        return add_staged_load(coder, step, staged == STAGED_PACKED);
    if (coder_shift_of(coder, step))
        return add_shifted_load(coder, step, coder_shift_of(coder, step));
    const affine *place = &coder->nest->places[step->place];
    const bool is_run = coder_is_run(coder, step);
    instruction load = {is_run ? CODE_LOAD_RUN : CODE_LOAD,
                        (is_run ? BY_ELEMENT : 0) | nearness_of(coder->nest, step),
                        {coder_offset(coder, place, is_run)},
                        .details = {coder->span_of[step->at], size_of(step->dtype)}};
    if (is_run && dtype_bytes(step->dtype) * coder->pass->config.of[NEST_VECTOR] > 16) {
        const unsigned side = coder->pass->config.of[NEST_ACROSS] ? IN_ROWS : IN_POSITIONS;
        load.sources[1] = coder_elements_left(coder, side, &load.flags);
    }
    return coder_add(coder, load, FETCHES);
}

static reg elements_left_of(coder *coder, bool is_in_loop, uint32_t *flags) {
    return coder_elements_left(coder, IN_ROWS | (is_in_loop ? IN_POSITIONS : IN_FIRST_LANE), flags);
}

/* The second operand, if it is a real scalar. Else NaN. */
static double second_scalar(const coder *coder, const nest_step *step) {
    const nest_step *second = &coder->nest->steps[step->operands[1]];
    if (!step->operands[1] || second->kind != STEP_SCALAR || !dtype_is_floating(second->dtype))
        return NAN;
    const uint64_t bits = coder->operands->scalars[second->at].bits;
    return dtype_decode(second->dtype, (uint32_t[]){(uint32_t)bits, (uint32_t)(bits >> 32)});
}

/* A bad index is reported only for elements that exist, since the others may hold anything. Nor
 * is the index a guess, as a value among the steps that speculate may be. */
static reg add_resolution(coder *coder, const nest_step *step) {
    instruction made = {CODE_APPLY,
                        .details = {OP_RESOLVE, nest_dtype(coder->nest, step->operands[0]),
                                    step->dtype, NEST_MAX_ARITY}};
    for (int i = 0; i < NEST_MAX_ARITY; i++)
        made.sources[i] = coder_value(coder, step->operands[i], FETCHES);
    if (coder->status != VKERN_OK)
        return 0;
    const uint32_t varies = coder->instructions.items[made.sources[0]].flags;
    const reg element = varies & BY_ELEMENT ? coder_seat(coder, SEAT_ELEMENT) : 0;
    const reg left = elements_left_of(coder, varies & BY_SLOT, &(uint32_t){0});
    const reg exists = coder_integer(coder, VKERN_OP_LT, element, left, 0);
    made.sources[2] = coder_integer(coder, VKERN_OP_WHERE, exists, made.sources[2], 0);
    return coder_add(coder, made, FETCHES);
}

/* Squares, cubes and halves are common, and have cheaper steps that give the same bits. */
static reg add_application(coder *coder, const nest_step *step, section earliest) {
    instruction made = {
        CODE_APPLY, step->may_flush ? IS_IN_RANGE : 0,
        .details = {step->op, nest_dtype(coder->nest, step->operands[0]), step->dtype}};
    const double second = second_scalar(coder, step);
    const bool is_power = step->op == VKERN_OP_POW && (second == 2 || second == 3);
    const bool halves = step->op == VKERN_OP_DIV && second == 2;
    for (int i = 0; i < (is_power || halves ? 1 : NEST_MAX_ARITY) && step->operands[i]; i++)
        made.sources[made.details[3]++] = coder_value(coder, step->operands[i], earliest);
    if (is_power)
        made.details[0] = second == 2 ? VKERN_OP_SQUARE : OP_CUBE;
    if (halves) {
        scalar half = {0};
        dtype_encode(step->dtype, 0.5, &half.bits);
        made.details[0] = VKERN_OP_MUL;
        made.sources[made.details[3]++] = add_scalar(coder, step->dtype, half);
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
    return coder_add(
        coder,
        (instruction){CODE_RESULT, flags, {count}, .details = {number_of(coder, step), 0, part}},
        ROW_STEPS);
}

reg coder_value(coder *coder, nest_value value, section earliest) {
    const nest_step *step = &coder->nest->steps[value];
    reg *known = &coder->of_step[value];
    if (*known && (earliest >= STEPS || coder->instructions.items[*known].section < STEPS))
        return *known;
    switch (step->kind) {
    case STEP_SCALAR:
        return *known = add_scalar(coder, step->dtype, coder->operands->scalars[step->at]);
    case STEP_INDEX:
        return *known = coder_offset(coder, &coder->nest->places[step->place], false);
    case STEP_FAULT_RECORD:
        return *known = coder_add(
                   coder, (instruction){CODE_ADDRESS, .details = {coder->span_of[step->at]}},
                   ROW_STEPS);
    case STEP_LOAD:
        return *known = add_load(coder, step);
    case STEP_REDUCE:
        return *known = add_result(coder, step, FINISHED);
    default:
        return *known = step->op == OP_RESOLVE ? add_resolution(coder, step)
                                               : add_application(coder, step, earliest);
    }
}

static void add_store(coder *coder, const nest_step *step) {
    if (pass_has_port(coder->nest, coder->pass, step->at)) {
        instruction give =
            at_port(CODE_GIVE, step, coder->nest->steps[step->operands[0]].may_flush);
        give.sources[0] = coder_value(coder, step->operands[0], STEPS);
        coder_add(coder, give, SINKS);
        return;
    }
    const affine *place = &coder->nest->places[step->place];
    const bool is_run = coder_is_run(coder, step);
    instruction store = {is_run ? CODE_STORE_RUN : CODE_STORE,
                         is_run ? BY_ELEMENT : 0,
                         {coder_value(coder, step->operands[0], STEPS)},
                         .details = {coder->span_of[step->at], size_of(step->dtype)}};
    store.sources[1] = elements_left_of(coder, step_is_in_loop(coder->nest, step), &store.flags);
    store.sources[2] = coder_offset(coder, place, is_run);
    const nest_step *value = &coder->nest->steps[step->operands[0]];
    if (step->dtype == VKERN_F16 && value->kind == STEP_APPLY &&
        routines_of_step(value->op, nest_dtype(coder->nest, value->operands[0]), VKERN_F16, 2)
            .narrow.text[0])
        store.flags |= HAS_UNROUNDED;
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
    const affine start = {.offset = start_of_part(of, step, part, splits) >>
                                    size_of_part(of, step, part)};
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
    return coder_add(coder,
                     (instruction){CODE_LOAD, 0, {offset}, .details = {coder->partials_read, size}},
                     FETCHES);
}

static void store_part(coder *coder, const nest_step *step, uint32_t part) {
    const uint32_t size = size_of_part(coder->nest, step, part);
    if (!size)
        return;
    instruction store = {
        CODE_STORE, 0, {add_result(coder, step, part)}, .details = {coder->partials_written, size}};
    store.sources[1] = coder_elements_left(coder, IN_ROWS | IN_FIRST_LANE, &store.flags);
    store.sources[2] =
        offset_of_part(coder, step, part, coder_seat(coder, SEAT_SPLIT), coder->pass->splits);
    coder_add(coder, store, SINKS);
}

static void add_reduction(coder *coder, const nest_step *step) {
    const bool is_first = coder->pass->is_first;
    instruction made = {CODE_REDUCE, step->may_flush && is_first ? IS_IN_RANGE : 0,
                        .details = {number_of(coder, step)}};
    made.sources[0] = is_first ? coder_value(coder, step->operands[0], STEPS)
                               : load_part(coder, step, FIRST_PART);
    made.sources[1] = coder_elements_left(coder, IN_POSITIONS, &made.flags);
    if (!is_first)
        made.sources[2] = load_part(coder, step, SECOND_PART);
    else if (reduction_gives_indices(step->op))
        made.sources[2] = coder_value(coder, step->operands[1], FETCHES);
    coder->reductions[made.details[0]] =
        (coded_reduction){step->op, nest_dtype(coder->nest, step->operands[0])};
    coder_add(coder, made, SINKS);
}

/* A load that waits for the lanes to join would then wait for memory too. */
static void load_ahead(coder *coder) {
    const nest *of = coder->nest;
    for (int at = 1; at <= of->step_count; at++)
        if (of->steps[at].kind == STEP_LOAD)
            coder_value(coder, (nest_value)at, FETCHES);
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
    if (of->loop_count > 1 && coder->pass->config.of[NEST_ROUNDS] == 1)
        load_ahead(coder);
    for (coder->phase = 0; coder->phase < of->loop_count; coder->phase++)
        add_loop(coder);
    for (const nest_step *step = of->steps + 1; step <= of->steps + of->step_count; step++)
        if (step->kind == STEP_REDUCE && coder->pass->splits > 1) {
            store_part(coder, step, FIRST_PART);
            store_part(coder, step, SECOND_PART);
        } else if (step->kind == STEP_STORE && !step_is_in_loop(of, step) &&
                   coder->pass->splits == 1) {
            add_store(coder, step);
        }
}
