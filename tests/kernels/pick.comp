// Gathers rows of a table. Of each it gives the logarithms, and the row's number plus a shift.
#version 450
#extension GL_EXT_buffer_reference : require

layout(local_size_x_id = 0, local_size_y = 2) in;

layout(buffer_reference, buffer_reference_align = 16) buffer Floats { float at[]; };
layout(buffer_reference, buffer_reference_align = 16) buffer Ints { int at[]; };
layout(push_constant) uniform Push {
    Floats table;
    Ints chosen;
    Floats logarithms;
    Ints shifted;
    uint rows, columns, picks;
    int shift;
} push;

void main() {
    const uint column = gl_GlobalInvocationID.x, pick = gl_GlobalInvocationID.y;
    if (column >= push.columns || pick >= push.picks) return;
    const int row = push.chosen.at[pick];
    push.logarithms.at[pick * push.columns + column] = log(push.table.at[row * push.columns + column]);
    if (column == 0) push.shifted.at[pick] = row + push.shift;
}
