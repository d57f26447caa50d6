/* Optimizers. kernels/optimizer/ has their kernel. */
#ifndef NN_OPTIMIZER_OPTIMIZER_H
#define NN_OPTIMIZER_OPTIMIZER_H

#include "base/list.h"
#include "graph/temporaries.h"
#include "kernels/optimizer/control.h"
#include "nn/weights.h"
#include "os/thread.h"

enum { FIRST_MOMENT, SECOND_MOMENT, MOMENTS };

/* What is remembered of one weight. It gets its moments when it first needs them, so a frozen one
 * costs no memory. Steps that are under way or recorded hold it too. */
typedef struct trainee {
    atomic_long holders;
    vkern_array *weight, *moments[MOMENTS];
    uint64_t steps;
    vkern_array *skips; /* how many of those the device has skipped, in u32; NULL for none */
    size_t group;       /* from 1; 0 for none */
    bool is_admitted;   /* It was found fit to train. */
    bool was_trainable_at_first;
} trainee;

typedef LIST_OF(vkern_group_options) group_list;

struct vkern_optimizer {
    atomic_long holders;
    vkern_optimizer_kind kind;
    os_mutex lock; /* over all below and the trainees, and over putting a step in the stream */
    vkern_optimizer_options options;
    vkern_device *device;
    vkern_weights *weights, *state;
    trainee **trainees; /* as in `weights`; NULL for the later names of one that has several */
    bool is_state_behind;
    group_list groups;
    bool scales_loss;
    vkern_loss_scaling_options scaling;
    vkern_array *figures[FIGURES]; /* NULL until one is needed, and then never replaced */
};

/* optimizer.c */

vkern_status options_check(const vkern_optimizer_options *options);

/* Refuses a change of settings while a step is recorded. */
vkern_status optimizer_refuse_change(const vkern_optimizer *optimizer);

/* For all below, the caller has the lock. */

/* groups.c */

/* The optimizer's, but for those that the trainee's group has. The trainee may be NULL. */
vkern_optimizer_options options_of(const vkern_optimizer *optimizer, const trainee *of);
vkern_status group_check(const vkern_group_options *group);

/* scaling.c */

/* Gives it its figures. */
vkern_status optimizer_equip(vkern_optimizer *optimizer);
vkern_status check_loss_scale(double scale);

/* trainees.c */

static inline bool optimizer_needs(const vkern_optimizer *optimizer, const trainee *of,
                                   int moment) {
    return moment == SECOND_MOMENT
               ? optimizer->kind != VKERN_SGD
               : optimizer->kind == VKERN_ADAM || options_of(optimizer, of).momentum != 0;
}

/* Makes state that a replay must not fill again, unless *array is set already. */
vkern_status make_lasting(vkern_device *device, vkern_dtype dtype, const layout *shape,
                          double value, vkern_array **array);

/* Sets its count, of which none were skipped. */
void trainee_set_steps(trainee *of, uint64_t steps);

/* That of the weight with the same elements, or NULL. */
trainee *trainee_of(const vkern_optimizer *optimizer, const vkern_array *weight);

void trainee_release(trainee *of);
void trainees_release(trainee **all, size_t count);

/* As in "0.bias.first", for the caller to free. NULL without memory. */
char *name_of_moment(const char *weight, int moment);

/* Replaces the set of weights. Those that stay keep their trainees. */
vkern_status optimizer_take_weights(vkern_optimizer *optimizer, const vkern_weights *weights);

/* Admits it, and gives it the state that the options need, and with `keeps_first` the first moment
 * too. optimizer_update_state then names the new ones. */
vkern_status trainee_equip(vkern_optimizer *optimizer, trainee *of, bool keeps_first);
vkern_status optimizer_update_state(vkern_optimizer *optimizer);

static inline vkern_status error_in_weight(const char *name, vkern_status status) {
    return status == VKERN_OK ? status
                              : FAIL(status, "weight \"%s\": %s", name, vkern_last_error());
}

#endif
