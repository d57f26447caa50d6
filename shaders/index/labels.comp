// Turns a row-major array of labels into i32 classes, one in each invocation. The label to ignore
// gives -1. So does any other that is no class, which is reported: unlike an index, a negative
// label does not count from the end.
#version 450
#include "common.glsl"
#include "dtypes.glsl"
#include "elements.glsl"
#include "indices.glsl"

layout(constant_id = 1) const uint LABEL_TYPE = I64;

layout(push_constant) uniform Push {
    uvec2 labels, classes, fault_record;
    uint first_group;
    uint count, class_count;
    uint ignored_low, ignored_high;
} push;

void main() {
    const uint row = group_index() * WORKGROUP + gl_LocalInvocationID.x;
    if (row >= push.count) return;
    const uvec2 label = load_index(push.labels, int(row), LABEL_TYPE);
    const bool is_ignored = label == uvec2(push.ignored_low, push.ignored_high);
    const bool is_class = label.y == 0 && label.x < push.class_count;
    store_word(push.classes, int(row), is_class && !is_ignored ? label.x : ~0u);
    if (!is_class && !is_ignored) report_index(push.fault_record, label, push.class_count);
}
