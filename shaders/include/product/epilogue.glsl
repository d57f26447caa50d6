// How every product and convolution finishes its sums, and stores them. The inner hook has their bias
// and their activation: see lib/kernels/product/epilogue.c.
#include "hooked_reals.glsl"

// result = hook(alpha * sums + beta * addend). The addend lies as the result does. All but the
// addresses and the factors is known when compiling.
struct Epilogue {
    uvec2 result, addend;
    real alpha, beta;
    uint type;
    bool wide, has_addend, is_bias_of_rows;
};

// A quad if the result is wide, and else only the first counts.
struct Sums {
    bool exist;
    int element;
    uint row, column;
    real4 quad;
};

real4 finished(Epilogue to, Sums sums) {
    const uint count = to.wide ? 4 : 1;
    real4 result = to.alpha * sums.quad;
    if (to.has_addend) result += to.beta * load_reals(to.addend, sums.element, to.type, to.wide, count);
    if (!HAS_INNER_HOOK) return result;
    place_unit(0, true, int(to.is_bias_of_rows ? sums.row : sums.column / count), 1);
    put_raw(0, to.wide, raw_of(result));
    call_hook(INNER_HOOK, 0);
    return reals_of(get_raw(0, F32, to.wide));
}

// A load cannot move up past a store, so several sums wait in slots, and all are finished before the first
// is stored.
const uint MOST_WAITING = 8;
Sums waiting[MOST_WAITING];

// One that does not exist takes the first element's place, so that no branch parts its loads from the others'.
void finish_waiting(Epilogue to, uint count) {
    [[unroll]] for (uint slot = 0; slot < count; slot++) {
        const Sums own = waiting[slot];
        waiting[slot].quad = finished(to, Sums(true, own.exist ? own.element : 0, own.exist ? own.row : 0,
                                               own.exist ? own.column : 0, own.quad));
    }
}

// Without an output hook.
void store_together(Epilogue to, uint count) {
    finish_waiting(to, count);
    [[unroll]] for (uint slot = 0; slot < count; slot++)
        if (waiting[slot].exist) store_reals(to.result, waiting[slot].element, to.type, to.wide, waiting[slot].quad);
}

// For an output hook they wait in a slot, and the caller goes on to store_waiting.
void store_sums(Epilogue to, uint slot, Sums sums) {
    if (HAS_OUTPUT_HOOK) waiting[slot] = sums;
    else if (sums.exist) store_reals(to.result, sums.element, to.type, to.wide, finished(to, sums));
}

// Both hooks have the same ports.
void store_waiting(Epilogue to) {
    if (!HAS_OUTPUT_HOOK) return;
    finish_waiting(to, OUTPUT_SLOTS);
    [[unroll]] for (uint slot = 0; slot < OUTPUT_SLOTS; slot++)
        offer_reals(slot, waiting[slot].exist, waiting[slot].element, to.type, to.wide, waiting[slot].quad);
    store_offered(to.result, to.type, to.wide);
}
