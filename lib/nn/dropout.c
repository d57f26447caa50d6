/* Dropout: a draw, and then a chain, which a tape differentiates. */
#include "graph/temporaries.h"

#include "graph/recording.h"
#include "ops/generator.h"

/* Where a generator stood. */
typedef struct bookmark {
    vkern_generator_state state;
    vkern_array **lanes;
} bookmark;

static vkern_status mark(vkern_generator *generator, bookmark *at) {
    recording_pause(); /* A replay has no use for the copy. */
    os_lock(&generator->device->graph.state_lock);
    at->state = generator->state;
    const vkern_status status =
        generator->lanes ? vkern_copy(generator->lanes, at->lanes) : VKERN_OK;
    os_unlock(&generator->device->graph.state_lock);
    recording_resume();
    return status;
}

/* Gives back so many uniform numbers, unless another thread has drawn too. */
static void go_back(vkern_generator *generator, const bookmark *to, size_t count) {
    os_lock(&generator->device->graph.state_lock);
    const saved_error cause = error_save();
    if (generator->state.position == to->state.position + to->state.inside_pair + count &&
        (!generator->lanes || vkern_copy(*to->lanes, &generator->lanes) == VKERN_OK))
        generator->state = to->state;
    error_restore(&cause);
    os_unlock(&generator->device->graph.state_lock);
}

static vkern_status dropout(temporaries *held, const vkern_array *x, double rate,
                            vkern_generator *generator, vkern_array **out) {
    TRY(array_check_floating("x", x));
    TRY(check_real("rate", rate, 0, 1));
    if (*out)
        TRY(array_check_output(*out, x->storage->device, x->dtype, &x->layout));
    bookmark before = {.lanes = temporary(held)};
    vkern_array **draws = temporary(held);
    TRY(mark(generator, &before));
    TRY(vkern_random_uniform(generator, VKERN_F32, x->layout.ndim, x->shape, draws));
    /* A gain rounded to 16 bits would bias every element the same way. */
    const vkern_status status = vkern_fuse(
        widening("where(lt(b,s0),s1,OWN(mul(WIDE(a),s2)))", x->dtype).text,
        OPERANDS(OF(x), OF(*draws), REAL(rate), REAL(0), REAL(rate < 1 ? 1 / (1 - rate) : 0)), out);
    if (status != VKERN_OK)
        go_back(generator, &before, vkern_array_count(x));
    return status;
}

vkern_status vkern_dropout(const vkern_array *x, double rate, vkern_generator *generator,
                           vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(generator);
    REQUIRE_ARGUMENT(out);
    temporaries held = {0};
    return error_in(__func__, temporaries_release(&held, dropout(&held, x, rate, generator, out)));
}
