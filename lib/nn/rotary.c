/* Rotary position embeddings. The cosines and the sines are calls of their own, so that the graph
 * can store them where many heads share them.
 *
 * In f32, a position of 100,000 times a frequency would be off by 0.004. So each frequency is a
 * fraction of a turn in 64 bits, and the integer product drops the whole turns as it wraps. */
#include "ops/definitions.h"

#include <inttypes.h>
#include <math.h>

enum { ROTATED, POSITIONS, TURNS };

typedef struct rotation {
    int64_t distance; /* between the two elements of a pair */
    int64_t rotated;
} rotation;

static int64_t last_length(const vkern_array *of) {
    return of->layout.shape[of->layout.ndim - 1];
}

static uint64_t fraction_of_turn(long double angle) {
    const long double turns = angle / 6.283185307179586476925286766559L;
    const uint64_t size = (uint64_t)rintl(ldexpl(fabsl(turns - rintl(turns)), 64));
    return turns < rintl(turns) ? 0 - size : size;
}

/* The first of a pair turns the other way, so one formula serves both. */
static vkern_status upload_turns(const vkern_array *x, const rotation *how,
                                 const vkern_rotary_options *options, vkern_array **table) {
    const size_t width = (size_t)last_length(x);
    uint64_t *turns = calloc(width, sizeof *turns);
    if (!turns)
        return FAIL_HOST_MEMORY();
    const long double ratio = powl(options->base, -2.0L / (long double)how->rotated);
    long double frequency = 1;
    for (int64_t pair = 0; pair < how->rotated / 2; pair++) {
        const int64_t first = options->interleaved ? 2 * pair : pair;
        turns[first + how->distance] =
            fraction_of_turn(options->frequencies ? options->frequencies[pair] : frequency);
        turns[first] = 0 - turns[first + how->distance];
        frequency *= ratio;
    }
    const vkern_status status =
        vkern_array_from_host(x->storage->device, VKERN_I64, 1, &width, turns, table);
    free(turns);
    return status;
}

static vkern_status split_into_pairs(temporaries *held, const vkern_array **array,
                                     int64_t distance) {
    layout split = (*array)->layout;
    const int last = split.ndim - 1;
    const int64_t length = split.shape[last], stride = split.strides[last];
    split.ndim += 2;
    for (int i = 0; i < 3; i++) {
        split.shape[last + i] =
            length == 1 ? 1 : (int64_t[]){length / distance / 2, 2, distance}[i];
        split.strides[last + i] = stride * (int64_t[]){2 * distance, distance, 1}[i];
    }
    return temporary_view(held, array, 0, &split);
}

/* Gives each element the other of its pair: by a view, where the row is whole blocks of pairs. */
static vkern_status find_partners(temporaries *held, const vkern_array **inputs,
                                  const rotation *how, const vkern_array **partners) {
    const vkern_array *x = inputs[ROTATED];
    if (last_length(x) % (2 * how->distance) == 0 && x->layout.ndim + 2 <= VKERN_MAX_DIMS) {
        for (int i = ROTATED; i <= TURNS; i++)
            TRY(split_into_pairs(held, &inputs[i], how->distance));
        *partners = inputs[ROTATED];
        layout swapped = (*partners)->layout;
        const int64_t apart = swapped.strides[swapped.ndim - 2];
        swapped.strides[swapped.ndim - 2] = -apart;
        return temporary_view(held, partners, apart, &swapped);
    }
    vkern_array **own = temporary(held), **others = temporary(held), **found = temporary(held);
    TRY(vkern_arange(x->storage->device, VKERN_I32, (size_t)last_length(x), vkern_of_integer(0),
                     vkern_of_integer(1), own));
    TRY(vkern_fuse("where(ge(a,s1),a,where(lt(mod(a,s2),s0),add(a,s0),sub(a,s0)))",
                   OPERANDS(OF(*own), vkern_of_integer(how->distance),
                            vkern_of_integer(how->rotated), vkern_of_integer(2 * how->distance)),
                   others));
    TRY(vkern_gather(x, *others, -1, found));
    *partners = *found;
    return VKERN_OK;
}

static vkern_status rotate(temporaries *held, const vkern_array *const *given, const rotation *how,
                           double direction, const vkern_array **result) {
    const vkern_array *inputs[] = {given[ROTATED], given[POSITIONS], given[TURNS]};
    const vkern_array *x = given[ROTATED], *partners = NULL;
    TRY(find_partners(held, inputs, how, &partners));
    const bool is_double = x->dtype == VKERN_F64;
    const vkern_operand operands[] = {OF(inputs[POSITIONS]), OF(inputs[TURNS]),
                                      REAL(ldexp(direction * M_PI, is_double ? -63 : -31)),
                                      vkern_of_integer(32)};
    vkern_array **parts[] = {temporary(held), temporary(held)}, **made = temporary(held);
    for (int i = 0; i < 2; i++) {
        char text[64] = "";
        text_append(text, sizeof text, "%s(mul(%s,s0))", i ? "sin" : "cos",
                    is_double ? "f64(mul(i64(a),b))" : "f32(i32(shr(mul(i64(a),b),s1)))");
        TRY(vkern_fuse(text, operands, COUNT_OF(operands) - is_double, parts[i]));
    }
    const bool is_whole = how->rotated == last_length(x);
    const vkern_operand all[] = {OF(inputs[ROTATED]), OF(partners), OF(*parts[0]), OF(*parts[1]),
                                 OF(inputs[TURNS])};
    const short_text sum = widening(is_whole ? "OWN(add(mul(a,c),mul(b,d)))"
                                             : "where(e,OWN(add(mul(a,c),mul(b,d))),a)",
                                    x->dtype);
    TRY(vkern_fuse(sum.text, all, COUNT_OF(all) - is_whole, made));
    *result = *made;
    return temporary_reshape(held, result, &x->layout);
}

static vkern_status derive_rotary(pass *pass) {
    const vkern_array *inputs[] = {pass->gradient, kept(&pass->inputs[POSITIONS]),
                                   kept(&pass->inputs[TURNS])};
    const vkern_array *part = NULL;
    TRY(rotate(&pass->held, inputs, pass->attributes, -1, &part));
    return pass_give(pass, &pass->inputs[ROTATED], part);
}

const definition rotary_definition = {
    .name = "rotary", .gradient = derive_rotary, .keeps = KEEPS_SECOND | KEEPS_THIRD};

static vkern_status check_positions(const vkern_array *x, const vkern_array *positions) {
    const layout rows = layout_without_axis(x->layout, x->layout.ndim - 1);
    if (positions->storage->device != x->storage->device)
        return FAIL(VKERN_ERROR_ARGUMENT, "positions is on another device");
    if (!dtype_is_integer(positions->dtype))
        return FAIL(VKERN_ERROR_DTYPE, "positions has type %s, and must hold integers",
                    vkern_dtype_name(positions->dtype));
    if (!layout_broadcast(&positions->layout, &rows, &(layout){0}))
        return FAIL(VKERN_ERROR_SHAPE,
                    "positions has shape %s, which does not broadcast to %s, the rows of x",
                    text_of_shape(&positions->layout).text, text_of_shape(&rows).text);
    return VKERN_OK;
}

static vkern_status check_rotary(const vkern_array *x, const vkern_rotary_options *options,
                                 rotation *how) {
    TRY(array_check_floating("x", x));
    if (x->layout.ndim < 2)
        return FAIL(VKERN_ERROR_SHAPE, "x has shape %s, and must be (..., length, width)",
                    text_of_shape(&x->layout).text);
    how->rotated = options->rotated ? options->rotated : last_length(x);
    how->distance = options->interleaved ? 1 : how->rotated / 2;
    if (how->rotated < 0 || how->rotated > last_length(x) || how->rotated % 2)
        return FAIL(VKERN_ERROR_SHAPE,
                    "%" PRId64 " elements of each row are to be rotated, which must be an even "
                    "number up to the width, %" PRId64,
                    how->rotated, last_length(x));
    if (!(options->base >= 1) || isinf(options->base))
        return FAIL(VKERN_ERROR_ARGUMENT, "base is %g, and must be finite and at least 1",
                    options->base);
    for (int64_t i = 0; options->frequencies && i < how->rotated / 2; i++)
        if (!isfinite(options->frequencies[i]))
            return FAIL(VKERN_ERROR_ARGUMENT, "frequency %" PRId64 " is not finite", i);
    return options->positions ? check_positions(x, options->positions) : VKERN_OK;
}

/* They get a last axis of length 1. */
static vkern_status find_positions(temporaries *held, const vkern_array *x,
                                   const vkern_rotary_options *options,
                                   const vkern_array **positions) {
    const vkern_array *given = options->positions;
    vkern_operand from = vkern_of_integer(options->offset);
    vkern_array **counted = temporary(held), **sum = temporary(held);
    if (!given || given->layout.ndim == 0) {
        TRY(vkern_arange(x->storage->device, VKERN_I64, x->shape[x->layout.ndim - 2], from,
                         vkern_of_integer(1), counted));
        from = OF(*counted);
    }
    if (given)
        TRY(vkern_fuse(*counted ? "add(i64(a),b)" : "add(i64(a),s0)", OPERANDS(OF(given), from),
                       sum));
    *positions = given ? *sum : *counted;
    const layout column = layout_with_unit_axis((*positions)->layout, 0);
    return temporary_view(held, positions, 0, &column);
}

static vkern_status rotary(temporaries *held, const vkern_array *x,
                           const vkern_rotary_options *given, vkern_array **out) {
    vkern_rotary_options options = VKERN_ROTARY_OPTIONS_INIT;
    TRY(sized_read("options", given, SIZE_THROUGH(vkern_rotary_options, interleaved), &options));
    rotation how;
    TRY(check_rotary(x, &options, &how));
    if (layout_count(&x->layout) == 0)
        return vkern_copy(x, out);
    const vkern_array *inputs[] = {x, NULL, NULL}, *result = NULL;
    vkern_array **turns = temporary(held);
    TRY(upload_turns(x, &how, &options, turns));
    inputs[TURNS] = *turns;
    TRY(find_positions(held, x, &options, &inputs[POSITIONS]));
    vkern_tape_pause();
    const vkern_status status = rotate(held, inputs, &how, 1, &result);
    vkern_tape_resume();
    TRY(status);
    TRY(graph_note(&(call){"vkern_rotary", &rotary_definition, NULL, ATTRIBUTES(how), inputs,
                           COUNT_OF(inputs), (vkern_array **)&result}));
    return pass_on(result, out);
}

vkern_status vkern_rotary(const vkern_array *x, const vkern_rotary_options *options,
                          vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(out);
    temporaries held = {0};
    return error_in(__func__, temporaries_release(&held, rotary(&held, x, options, out)));
}
