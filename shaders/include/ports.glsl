// What a kernel and its hooks pass each other. lib/spirv/link.c knows the block by its offset, and
// makes a private variable of it. A store to `call` becomes a call of the hook with that number.
// In a pipeline without hooks, no such code is reached.
const uint MOST_HOOKED = 32;

layout(buffer_reference, std430, buffer_reference_align = 16) buffer Ports {
    layout(offset = 4096) uint call;
    uvec4 at[2 + 2 * MOST_HOOKED];
};
uvec2 no_address = uvec2(0);  // glslc crashes on a constant one.
#define PORTS Ports(no_address)

#define PORT_OF_CALLER PORTS.at[0]  // its first workgroup, and its invocation's index
#define PORT_OF_SEAT PORTS.at[1]    // of a reduction: the row, the split and the lane
#define PORT_OF_UNIT(slot) PORTS.at[2 + (slot)]
#define PORT_OF_ELEMENT(n) PORTS.at[2 + MOST_HOOKED + (n)]
