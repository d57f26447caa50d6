/* A batch's key. It has the structure and no address, so each round of a loop has the same. */
#include "graph/batch.h"

/* Views of one storage that are further apart in a batch get slots of their own. */
enum { MOST_SLOTS_SEARCHED = 8 };

static uint64_t address_of(const vkern_array *array) {
    return array->storage->buffer.address + (uint64_t)array->offset;
}

static uint64_t slot_address(const memory_slot *of) {
    return of->storage->buffer.address + (uint64_t)of->offset;
}

/* A slot starts on a whole vector, so that its views' addresses are as aligned as they will be. */
static uint32_t add_slot(graph *graph, const vkern_array *array, bool is_shared) {
    storage *memory = array->storage;
    const int64_t offset =
        memory->producer ? 0 : array->offset - (int64_t)(address_of(array) % GPU_VECTOR_BYTES);
    const uint32_t slot = (uint32_t)graph->slots.count++;
    const uint32_t previous = memory->batch == graph->batch_number ? memory->slot : 0;
    graph->slots.items[slot] = (memory_slot){
        memory, offset, previous, previous ? graph->slots.items[previous].first : slot, is_shared};
    graph->shifts.items[slot] = slot_address(&graph->slots.items[slot]) - slot_origin(slot);
    memory->batch = graph->batch_number;
    return memory->slot = slot;
}

static bool is_alias(const storage *a, const storage *b) {
    return b->exposures > 0 && a->buffer.address < b->buffer.address + (uint64_t)b->bytes &&
           b->buffer.address < a->buffer.address + (uint64_t)a->bytes;
}

/* A job depends on how its inputs lie to memory that it writes, so all views of that share one
 * slot. Elsewhere a view's offset stays out of the key: x[i] has one schedule for each alignment.
 */
static uint32_t slot_for(graph *graph, const vkern_array *array, size_t written_slots,
                         bool is_written) {
    const storage *memory = array->storage;
    for (uint32_t slot = 1; memory->exposures > 0 && slot < written_slots; slot++)
        if (is_alias(memory, graph->slots.items[slot].storage))
            return slot;
    uint32_t slot = memory->batch == graph->batch_number ? memory->slot : 0;
    for (int i = 0; slot && i < MOST_SLOTS_SEARCHED; i++, slot = graph->slots.items[slot].previous)
        if (graph->slots.items[slot].is_shared ||
            (uint64_t)(array->offset - graph->slots.items[slot].offset) < GPU_VECTOR_BYTES)
            return slot;
    return add_slot(graph, array, is_written || memory->producer);
}

static uint64_t *put_bytes(uint64_t *key, const void *data, size_t bytes) {
    key[bytes / 8] = 0;
    memcpy(key, data, bytes);
    return key + (bytes + 7) / 8;
}

static uint64_t *put_attributes(uint64_t *key, const node *of) {
    if (of->definition->traits & TRAIT_LOWERED_ANEW)
        return put_bytes(key, of->attributes, of->definition->plain_bytes);
    if (of->definition->fusion == FUSES_NOT)
        return put_bytes(key, of->attributes, of->attribute_bytes);
    const elementwise *own = of->attributes;
    key = put_bytes(key, &own->steps,
                    offsetof(expression, steps) + own->steps.step_count * sizeof(map_step));
    return put_bytes(key, own + 1, of->attribute_bytes - sizeof *own);
}

static uint64_t *put_edge(uint64_t *key, const graph *graph, const edge *of, uint32_t slot) {
    const layout *shape = &of->array.layout;
    *key++ = slot | (uint64_t)of->array.dtype << 32 | (uint64_t)shape->ndim << 40 |
             (uint64_t)of->is_new << 48;
    if (slot)
        *key++ = address_of(&of->array) - slot_address(&graph->slots.items[slot]);
    for (int axis = 0; axis < shape->ndim; axis++)
        *key++ = (uint64_t)shape->shape[axis] << 32 | (uint32_t)shape->strides[axis];
    return key;
}

/* Counts each node's readers, and makes room for the rest. */
static vkern_status survey(graph *graph) {
    size_t edges = 0, words = 2;
    for (uint32_t i = 0; i < graph->batch.count; i++) {
        node *each = graph->batch.items[i];
        each->position = i;
        each->uses = 0;
        each->first_edge = (uint32_t)edges;
        edges += each->input_count + each->output_count;
        words += 6 + each->attribute_bytes / 8;
        for (size_t input = 0; input < each->input_count; input++)
            if (producer_of(&each->inputs[input]))
                producer_of(&each->inputs[input])->uses++;
    }
    if (edges >= SLOT_COUNT)
        return FAIL(VKERN_ERROR_LIMIT, "there are too many operands at once");
    TRY(LIST_RESERVE(&graph->key, words + edges * (3 + VKERN_MAX_DIMS)));
    TRY(LIST_RESERVE(&graph->edge_slots, edges));
    TRY(LIST_RESERVE(&graph->slots, edges + 1));
    return LIST_RESERVE(&graph->shifts, edges + 1);
}

vkern_status batch_describe(graph *graph, bool spares_memory) {
    TRY(survey(graph));
    graph->slots.count = 1;
    graph->shifts.items[0] = 0;
    const node *last = graph->batch.items[graph->batch.count - 1];
    for (size_t i = 0; last->writes && i < last->output_count; i++)
        slot_for(graph, &last->outputs[i].array, graph->slots.count, true);
    const size_t written_slots = graph->slots.count;

    uint64_t *key = graph->key.items;
    *key++ = spares_memory;
    for (size_t i = 0; i < graph->batch.count; i++) {
        node *each = graph->batch.items[i];
        const storage *value = each->outputs[0].array.storage;
        /* Another thread may release a handle meanwhile, and nobody can gain one. */
        each->is_held = node_is_held(graph, each);
        each->is_read_later =
            each->is_held || each->output_count > 1 || value->holders > 1 + (long)each->uses;
        const bool is_apart = i > 0 && !nodes_share_context(graph->batch.items[i - 1], each);
        *key++ = (uintptr_t)each->definition;
        *key++ = each->input_count << 8 |
                 (uint64_t)(each->is_target | each->is_held << 1 | each->is_read_later << 2 |
                            each->was_fused << 3 | is_apart << 4 | each->is_turned << 5);
        *key++ = (uint64_t)each->attribute_bytes << 32 | each->output_count;
        key = put_attributes(key, each);
        for (size_t j = 0; j < each->input_count + each->output_count; j++) {
            const edge *own = &each->inputs[j];
            const uint32_t slot =
                own->array.storage ? slot_for(graph, &own->array, written_slots, false) : 0;
            graph->edge_slots.items[each->first_edge + j] = slot;
            key = put_edge(key, graph, own, slot);
        }
    }
    for (size_t slot = 1; slot < graph->slots.count; slot++)
        if (graph->slots.items[slot].previous)
            *key++ = (uint64_t)graph->slots.items[slot].previous << 32 | slot;
    graph->key.count = (size_t)(key - graph->key.items);
    return VKERN_OK;
}

uint32_t batch_first_slot(const graph *graph, const node *of, size_t edge) {
    const uint32_t slot = graph->edge_slots.items[of->first_edge + edge];
    return slot ? graph->slots.items[slot].first : 0;
}

view batch_view(const graph *graph, const node *of, size_t edge) {
    const vkern_array *array = &of->inputs[edge].array;
    const uint32_t slot = graph->edge_slots.items[of->first_edge + edge];
    if (!slot)
        return (view){0};
    const uint64_t within = address_of(array) - slot_address(&graph->slots.items[slot]);
    return view_at(slot_origin(slot) + within, array->dtype, &array->layout);
}
