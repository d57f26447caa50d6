/* How a thread's calls tell what they did. The tape of nn/ listens, so that no operation needs to
 * know of gradients. A call that does not describe itself is still heard, as an unknown one. */
#ifndef OPS_OBSERVER_H
#define OPS_OBSERVER_H

#include "graph/array.h"
#include "kernels/map/expression.h"
#include <vkern/vkern.h>

/* The comments give the inputs, of which some may be NULL, and the details. */
typedef enum operation_kind {
    OPERATION_UNKNOWN,
    OPERATION_CHAIN,        /* the expression's; chain */
    OPERATION_REDUCE,       /* the same */
    OPERATION_MATMUL,       /* a, b, bias, and the output if beta is not 0; matmul */
    OPERATION_TENSORDOT,    /* a, b; pairs */
    OPERATION_CONCATENATE,  /* many; axis */
    OPERATION_CUMSUM,       /* array; axis */
    OPERATION_SORT,         /* array; sort */
    OPERATION_GATHER,       /* array, indices; axis */
    OPERATION_GATHER_ALONG, /* the same */
    OPERATION_MASK_READ,    /* array, mask */
    OPERATION_SCATTER,      /* values, indices, target; axis */
    OPERATION_SCATTER_ADD,  /* the same */
    OPERATION_MASK_WRITE,   /* values, mask, target */
    OPERATION_CONV,         /* x, weight, bias, add; conv */
    OPERATION_MAX_POOL,     /* x; pool */
    OPERATION_AVERAGE_POOL, /* the same */
    OPERATION_SOFTMAX,      /* x, add; norm */
    OPERATION_LOG_SOFTMAX,  /* the same */
    OPERATION_LAYER_NORM,   /* x, add, weight, bias; norm */
    OPERATION_RELU,         /* x */
    OPERATION_SIGMOID,      /* x */
    OPERATION_LABEL_LOSS,   /* predictions, the scores to pick from, classes, count; loss */
    OPERATION_BATCH_NORM,   /* x, its mean, 1 / its spread, weight, bias. In training. */
    OPERATION_CUSTOM,       /* many; custom */
    OPERATION_KIND_COUNT
} operation_kind;

typedef struct chain_details {
    expression steps;
    scalar scalars[MAP_MAX_SCALARS];
    vkern_reduction reduction; /* the rest is for a reduction */
    unsigned axes;
    double correction;
} chain_details;

/* Arrays that options point to are among the inputs, and must be taken from there. */
typedef union operation_details {
    int axis; /* from 0 */
    chain_details chain;
    vkern_matmul_options matmul;
    struct {
        int count, axes[2][VKERN_MAX_DIMS];
    } pairs;
    vkern_sort_options sort;
    vkern_conv_options conv;
    vkern_pool_options pool;
    struct {
        int axis;
        double scale, epsilon;
    } norm;
    struct {
        bool is_of_logits;
        double epsilon;
    } loss;
    struct {
        vkern_backward *backward;
        void *context, (*release)(void *context);
    } custom;
} operation_details;

typedef struct operation {
    operation_kind kind;
    const char *function;
    const vkern_array *inputs[MAP_MAX_INPUTS];
    const vkern_array *const *many; /* in place of `inputs` */
    size_t many_count;
    operation_details details;
} operation;

typedef enum write_kind { WRITE_CREATES, WRITE_REPLACES, WRITE_CHANGES } write_kind;

typedef struct written_array {
    const vkern_array *array;
    write_kind kind;
} written_array;

typedef struct observer observer;

struct observer {
    bool (*follows)(observer *self, const vkern_array *array);
    /* The job shows what an unknown call has read. Without one, it read nothing that is followed.
     */
    void (*note)(observer *self, const written_array *result, const operation *what, gpu_job *job);
};

/* NULL while nobody listens. */
extern _Thread_local observer *thread_observer;

/* After every write. `what` may be NULL. */
void observe_write(const written_array *result, const operation *what, gpu_job *job);

/* After several calls, of which the observer was not to hear, and which make one operation. */
void observe_whole(const vkern_array *result, const operation *what);

#endif
