/* Bytes that the host holds for a while: the device's own where it can reach them, and else a copy.
 * Meanwhile, work that would race with the host is refused on either kind of device. */
#include "gpu/transfer.h"

struct gpu_mapping {
    gpu_mapping *next;
    gpu *gpu;
    gpu_buffer buffer;
    int64_t offset, bytes;
    hazard_range access;
    void *data;
    bool is_a_copy;
};

/* This and the next need the stream's lock. */
static vkern_status check_span(const gpu *gpu, const gpu_span *span, bool writes) {
    /* Parts of a word are stored without harm to the rest, so these ranges are not widened. */
    const hazard_range access = {span->begin, span->end, writes};
    for (const gpu_mapping *each = gpu->stream.mappings; each; each = each->next)
        if (hazard_conflicts(&each->access, 1, access))
            return FAIL(VKERN_ERROR_ARGUMENT, "memory that it would %s is mapped; unmap it first",
                        writes ? "write" : "read");
    return VKERN_OK;
}

vkern_status mappings_check_job(const gpu *gpu, const gpu_job *job) {
    for (size_t i = 0; gpu->stream.mappings && i < job->step_count; i++)
        for (int j = 0; j < job->steps[i].span_count; j++) {
            const gpu_span span = job_operand(job, &job->steps[i].spans[j]);
            TRY(check_span(gpu, &span, j >= job->steps[i].input_count));
        }
    return VKERN_OK;
}

vkern_status mappings_check_transfer(const transfer *of) {
    if (!of->gpu->stream.mappings)
        return VKERN_OK;
    const gpu_span span = transfer_span(of, 0, of->bytes);
    os_lock(&of->gpu->stream.lock);
    const vkern_status status = check_span(of->gpu, &span, !of->reader);
    os_unlock(&of->gpu->stream.lock);
    return status;
}

static transfer transfer_of(const gpu_mapping *of, fault_reader *reader) {
    return (transfer){.gpu = of->gpu,
                      .buffer = &of->buffer,
                      .offset = of->offset,
                      .bytes = of->bytes,
                      .reader = reader,
                      .source = of->data,
                      .target = of->data};
}

/* Gives the last batch that the host must wait for. */
static vkern_status enlist(gpu_mapping *mapping, uint64_t *awaited) {
    gpu *gpu = mapping->gpu;
    const gpu_span span = span_of(mapping->access.begin, mapping->bytes);
    os_lock(&gpu->stream.lock);
    const vkern_status status = check_span(gpu, &span, mapping->access.written);
    if (status == VKERN_OK) {
        mapping->next = gpu->stream.mappings;
        gpu->stream.mappings = mapping;
        *awaited = stream_last_conflict(gpu, hazard_range_of(&span, mapping->access.written));
    }
    os_unlock(&gpu->stream.lock);
    return status;
}

void gpu_abandon_mapping(gpu_mapping *mapping) {
    gpu_stream *stream = &mapping->gpu->stream;
    os_lock(&stream->lock);
    gpu_mapping *earlier = stream->mappings;
    if (earlier == mapping)
        stream->mappings = mapping->next;
    for (; earlier; earlier = earlier->next)
        if (earlier->next == mapping)
            earlier->next = mapping->next;
    os_unlock(&stream->lock);
    free(mapping->is_a_copy ? mapping->data : NULL);
    free(mapping);
}

/* To the faults of kernels, it is a read or an upload of the bytes. */
static vkern_status log_in_place(const gpu_mapping *of, fault_reader *reader) {
    os_lock(&of->gpu->stream.lock);
    const vkern_status status =
        faults_log_transfer(of->gpu, (gpu_range){of->access.begin, of->access.end}, reader);
    os_unlock(&of->gpu->stream.lock);
    return reader ? faults_end_read(of->gpu, reader, status) : status;
}

static vkern_status obtain(gpu_mapping *mapping, bool reads) {
    uint64_t awaited = 0;
    TRY(enlist(mapping, &awaited));
    fault_reader reader = {.thread = gpu_thread_number()};
    transfer download = transfer_of(mapping, reads ? &reader : NULL);
    mapping->data = transfer_place(&download);
    if (mapping->data) {
        TRY(stream_wait_for(mapping->gpu, awaited));
        return reads ? log_in_place(mapping, &reader) : VKERN_OK;
    }
    mapping->is_a_copy = true;
    mapping->data = download.target = malloc((size_t)mapping->bytes + 1);
    if (!mapping->data)
        return FAIL_HOST_MEMORY();
    return reads ? transfer_run(&download) : VKERN_OK;
}

vkern_status gpu_map(gpu *gpu, const gpu_buffer *buffer, int64_t offset, int64_t bytes, bool reads,
                     bool writes, gpu_mapping **mapping) {
    gpu_mapping *made = malloc(sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    const uint64_t address = buffer->address + (uint64_t)offset;
    *made = (gpu_mapping){.gpu = gpu,
                          .buffer = *buffer,
                          .offset = offset,
                          .bytes = bytes,
                          .access = {address, address + (uint64_t)bytes, writes}};
    const vkern_status status = obtain(made, reads);
    if (status == VKERN_OK)
        *mapping = made;
    else
        gpu_abandon_mapping(made);
    return status;
}

void *gpu_mapped_data(const gpu_mapping *mapping) {
    return mapping->data;
}

bool gpu_mapping_is_a_copy(const gpu_mapping *mapping) {
    return mapping->is_a_copy;
}

vkern_status gpu_unmap(gpu_mapping *mapping) {
    transfer upload = transfer_of(mapping, NULL);
    if (mapping->access.written)
        TRY(mapping->is_a_copy ? transfer_run(&upload) : log_in_place(mapping, NULL));
    gpu_abandon_mapping(mapping);
    return VKERN_OK;
}
