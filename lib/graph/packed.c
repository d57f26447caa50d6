/* The state lock guards a storage's list of copies. */
#include "graph/packed.h"

#include "graph/graph.h"
#include "graph/recording.h"
#include "graph/tape.h"

/* A program that slides a view along one array must not grow without end. */
enum { MOST_COPIES = 256 };

/* A replay must not repeat this, unless its step has itself written to the weight. */
static vkern_status pack(packed_copy *of, vkern_array **copy) {
    const bool is_lasting = !recording_changes(&of->weight);
    const uint64_t writes = of->weight.storage->writes;
    vkern_tape_pause();
    if (is_lasting)
        recording_pause();
    vkern_status status = of->pack(&of->weight, copy);
    if (is_lasting)
        recording_resume();
    vkern_tape_resume();
    if (status == VKERN_OK && recording_is_open(of->weight.storage->device))
        status = graph_materialize(*copy);
    of->writes = status == VKERN_OK ? writes : of->writes;
    return status;
}

static vkern_status renew(packed_copy *of) {
    const storage *weight = of->weight.storage;
    return of->writes == weight->writes && weight->exposures == 0
               ? VKERN_OK
               : pack(of, &(vkern_array *){&of->copy});
}

static vkern_status add_copy(const vkern_array *weight, packer *how, vkern_array **copy) {
    packed_copy *made = malloc(sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    *made = (packed_copy){weight->storage->packed, how, .weight = *weight};
    const vkern_status status = pack(made, copy);
    if (status != VKERN_OK) {
        free(made);
        return status;
    }
    made->copy = **copy;
    made->copy.storage->holders++;
    weight->storage->packed = made;
    return VKERN_OK;
}

static vkern_status find_copy(const vkern_array *weight, packer *how, vkern_array **copy) {
    int64_t count = 0, bytes = 0;
    for (packed_copy *each = weight->storage->packed; each; each = each->next, count++) {
        if (each->pack == how && arrays_are_same(&each->weight, weight)) {
            TRY(renew(each));
            return array_share(&each->copy, copy);
        }
        bytes += array_bytes(&each->weight);
    }
    return count < MOST_COPIES && bytes + array_bytes(weight) <= 2 * weight->storage->bytes
               ? add_copy(weight, how, copy)
               : VKERN_OK;
}

vkern_status packed_copy_of(const vkern_array *weight, packer *how, vkern_array **copy) {
    const storage *own = weight->storage;
    graph *graph = &own->device->graph;
    if (own->producer || own->exposures > 0 || tape_is_listening() || recording_changes(weight))
        return VKERN_OK;
    os_lock(&graph->state_lock);
    const vkern_status status = find_copy(weight, how, copy);
    os_unlock(&graph->state_lock);
    if (status == VKERN_OK && *copy) {
        recording_note_packed(weight);
        recording_keep_constant(*copy);
    }
    return status;
}

vkern_status packed_copies_renew(storage *of) {
    for (packed_copy *each = of->packed; each; each = each->next)
        TRY(renew(each));
    return VKERN_OK;
}

void packed_copies_release(storage *of) {
    while (of->packed) {
        packed_copy *first = of->packed;
        of->packed = first->next;
        storage_release(first->copy.storage);
        free(first);
    }
}
