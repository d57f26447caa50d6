/* Batch norm, as fused chains and reductions. */
#include "nn/temporaries.h"

#include "base/sized.h"
#include "ops/observer.h"
#include <math.h>

enum { MEAN, VARIANCE, WEIGHT, BIAS, PER_CHANNEL };

/* Leaves views that broadcast along the channels of x. */
static vkern_status take_per_channel(temporaries *held, const vkern_array *x,
                                     const vkern_array *given[PER_CHANNEL]) {
    static const char *const names[] = {"mean", "variance", "weight", "bias"};
    const layout *of = &x->view.layout;
    if (of->ndim < 2)
        return FAIL(VKERN_ERROR_SHAPE, "x has shape %s, and must be (N, C, ...)",
                    text_of_shape(of).text);
    for (int i = 0; i < PER_CHANNEL; i++) {
        if (!given[i])
            continue;
        layout along = given[i]->view.layout;
        TRY(array_check_floating(names[i], given[i]));
        if (along.ndim != 1 || along.shape[0] != of->shape[1] ||
            given[i]->storage->device != x->storage->device)
            return FAIL(VKERN_ERROR_SHAPE,
                        "%s has shape %s, and must be on the device of x with an element for each "
                        "channel of its shape %s",
                        names[i], text_of_shape(&along).text, text_of_shape(of).text);
        while (along.ndim < of->ndim)
            along = layout_with_unit_axis(along, along.ndim == 1 ? 1 : 0);
        TRY(temporary_view(held, &given[i], 0, &along));
    }
    return VKERN_OK;
}

static vkern_status normalize(const vkern_array *x, const vkern_array *const with[PER_CHANNEL],
                              double epsilon, vkern_array **out) {
    vkern_operand operands[6] = {REAL(epsilon), OF(x)};
    size_t count = 2;
    for (int i = 0; i < PER_CHANNEL; i++)
        if (with[i])
            operands[count++] = OF(with[i]);
    char text[128] = "";
    text_append(text, sizeof text, "rsqrt(add(%s(c),s0))/mul(sub(a,b),%s)/%s(%s)",
                vkern_dtype_name(dtype_widened(with[VARIANCE]->view.dtype)),
                with[WEIGHT] ? "mul(t0,d)" : "t0", vkern_dtype_name(x->view.dtype),
                !with[BIAS]    ? "t1"
                : with[WEIGHT] ? "add(t1,e)"
                               : "add(t1,d)");
    return vkern_fuse(text, operands, count, out);
}

static vkern_status move_toward(const vkern_array *running, const vkern_array *batch,
                                double momentum, double correction) {
    char text[64] = "";
    text_append(text, sizeof text, "%s(add(mul(a,s0),mul(b,s1)))",
                vkern_dtype_name(running->view.dtype));
    vkern_array *target = (vkern_array *)running;
    return vkern_fuse(
        text, OPERANDS(OF(running), OF(batch), REAL(1 - momentum), REAL(momentum * correction)),
        &target);
}

static vkern_status train(const vkern_array *x, const vkern_array *const given[PER_CHANNEL],
                          const vkern_batch_norm_options *options, double count, vkern_array **mean,
                          vkern_array **variance, vkern_array **out) {
    const vkern_reduce_options others = reducing_to_channels(x->view.layout.ndim);
    TRY(vkern_fuse_reduce(widening(x->view.dtype), OPERANDS(OF(x)), VKERN_MEAN, &others, mean));
    TRY(vkern_fuse_reduce("square(sub(a,b))", OPERANDS(OF(x), OF(*mean)), VKERN_MEAN, &others,
                          variance));
    TRY(move_toward(given[MEAN], *mean, options->momentum, 1));
    TRY(move_toward(given[VARIANCE], *variance, options->momentum, count / (count - 1)));
    /* Last, so that any failure leaves the output alone. */
    return normalize(x, (const vkern_array *[]){*mean, *variance, given[WEIGHT], given[BIAS]},
                     options->epsilon, out);
}

static vkern_status batch_norm(temporaries *held, const vkern_array *x,
                               const vkern_array *given[PER_CHANNEL],
                               const vkern_batch_norm_options *options, vkern_array **out) {
    TRY(array_check_floating("x", x));
    TRY(check_real("epsilon", options->epsilon, 0, INFINITY));
    TRY(check_real("momentum", options->momentum, 0, 1));
    TRY(take_per_channel(held, x, given));
    if (!options->training)
        return normalize(x, given, options->epsilon, out);
    const layout *of = &x->view.layout;
    const double count = (double)layout_count(of) / (double)of->shape[1];
    if (!(count > 1))
        return FAIL(VKERN_ERROR_SHAPE,
                    "training needs several values for each channel, and x has shape %s",
                    text_of_shape(of).text);
    if (*out)
        TRY(array_check_output(*out, x->storage->device, x->view.dtype, of));
    /* The tape hears of it as one call, whose derivative takes far fewer passes than its parts'. */
    vkern_array **mean = temporary(held), **variance = temporary(held);
    vkern_tape_pause();
    const vkern_status status = train(x, given, options, count, mean, variance, out);
    vkern_tape_resume();
    TRY(status);
    observe_whole(*out, &(operation){.kind = OPERATION_BATCH_NORM,
                                     .function = "vkern_batch_norm",
                                     .inputs = {x, *mean, *variance, given[WEIGHT], given[BIAS]},
                                     .details.norm.epsilon = options->epsilon});
    return VKERN_OK;
}

vkern_status vkern_batch_norm(const vkern_array *x, vkern_array *mean, vkern_array *variance,
                              const vkern_batch_norm_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(mean);
    REQUIRE_ARGUMENT(variance);
    REQUIRE_ARGUMENT(out);
    vkern_batch_norm_options chosen = VKERN_BATCH_NORM_OPTIONS_INIT;
    TRY(error_in(__func__, sized_read("options", options,
                                      SIZE_THROUGH(vkern_batch_norm_options, training), &chosen)));
    const vkern_array *given[] = {mean, variance, chosen.weight, chosen.bias};
    temporaries held = {0};
    return error_in(__func__,
                    temporaries_release(&held, batch_norm(&held, x, given, &chosen, out)));
}
