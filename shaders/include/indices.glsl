// Reading indices, and telling the host of bad ones. Include elements.glsl and dtypes.glsl first.

// A u64 saturates, so that it is never negative.
uvec2 signed_index(uvec2 index, uint type) {
    return type == U64 && int(index.y) < 0 ? uvec2(~0u, 0x7fffffffu) : index;
}

// An integer of any type, as the two words of an i64.
uvec2 load_index(uvec2 indices, int at, uint type) {
    return signed_index(whole_of(load_element(indices, at, TYPE_SIZE(type)).xy, type), type);
}

// Negative indices count from the end. One that is out of range gives `length`.
uint resolve_index(uvec2 index, uint length) {
    const uvec2 counted = add64(index, uvec2(int(index.y) < 0 ? length : 0, 0));
    return counted.y == 0 ? min(counted.x, length) : length;
}

// As in lib/gpu/reports.h, which numbers the kinds of fault.
const uint FAULT_KIND_INDEX = 1;
layout(buffer_reference, buffer_reference_align = 16) buffer FaultRecord {
    uint kind, axis_length;
    uvec2 index;
};

// The first to come fills the record. It lies in host memory, where atomics are slow, so the others
// try to make do with a look.
void report_index(uvec2 record, uvec2 index, uint length) {
    if (FaultRecord(record).kind != 0) return;
    if (atomicExchange(FaultRecord(record).kind, FAULT_KIND_INDEX) != 0) return;
    FaultRecord(record).axis_length = length;
    FaultRecord(record).index = index;
}
