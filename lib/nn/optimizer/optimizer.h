/* Optimizers. kernels/optimizer/ has their kernel. */
#ifndef NN_OPTIMIZER_OPTIMIZER_H
#define NN_OPTIMIZER_OPTIMIZER_H

#include "graph/temporaries.h"
#include "nn/weights.h"
#include "os/thread.h"

enum { FIRST_MOMENT, SECOND_MOMENT, MOMENTS };

/* What is remembered of one weight. It gets its moments when it first needs them, so a frozen one
 * costs no memory. Steps that are under way or recorded hold it too. */
typedef struct trainee {
    atomic_long holders;
    vkern_array *weight, *moments[MOMENTS];
    uint64_t steps;
    bool is_admitted; /* It was found fit to train. */
    bool was_trainable_at_first;
} trainee;

struct vkern_optimizer {
    atomic_long holders;
    vkern_optimizer_kind kind;
    os_mutex lock; /* over all below and the trainees, and over putting a step in the stream */
    vkern_optimizer_options options;
    vkern_device *device;
    vkern_weights *weights, *state;
    trainee **trainees; /* as in `weights`; NULL for the later names of one that has several */
    bool is_state_behind;
};

static inline bool optimizer_needs(const vkern_optimizer *optimizer, int moment) {
    return moment == SECOND_MOMENT
               ? optimizer->kind != VKERN_SGD
               : optimizer->kind == VKERN_ADAM || optimizer->options.momentum != 0;
}

/* trainees.c. The caller has the lock. */

void trainee_release(trainee *of);
void trainees_release(trainee **all, size_t count);

/* As in "0.bias.first", for the caller to free. NULL without memory. */
char *name_of_moment(const char *weight, int moment);

/* Replaces the set of weights. Those that stay keep their trainees. */
vkern_status optimizer_take_weights(vkern_optimizer *optimizer, const vkern_weights *weights);

/* Admits it, and gives it the moments that the options need, and with `keeps_first` that one too.
 * optimizer_update_state then names the new ones. */
vkern_status trainee_equip(vkern_optimizer *optimizer, trainee *of, bool keeps_first);
vkern_status optimizer_update_state(vkern_optimizer *optimizer);

static inline vkern_status error_in_weight(const char *name, vkern_status status) {
    return status == VKERN_OK ? status
                              : FAIL(status, "weight \"%s\": %s", name, vkern_last_error());
}

#endif
