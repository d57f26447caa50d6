// Which line an invocation works on, and where that line's elements lie.
//
// A line that is too long for one pass has PARTS parts, and each pass treats those as its lines. A
// position counts elements of the whole line.

const uint CONJUGATES_INPUT = 1, CONJUGATES_OUTPUT = 2, ORTHOGONALIZES = 4, RUNS_BACKWARDS = 8;

struct Axis {
    uint extent;
    int from_stride, to_stride;
};

layout(push_constant, std430) uniform Arguments {
    uvec2 from, twiddle_table, wrap_table, to;
    uint first_group, lines;
    uvec2 scale, inner_scale;
    uint flags; // and above its low byte, the residue
    int from_step, to_step;
    Axis axes[AXES]; // those that tell lines apart, the fastest first
};

uint lane;        // among the THREADS that share the line
uint shared_line; // where it starts in shared memory
uint part, residue;
bool is_live;     // The last workgroup may have lines to spare, which load and never store.
ivec2 line_offsets; // in the input and in the output
uvec2 from_line, to_line;
complex signs, factors; // on the parts of what is loaded, and of what is stored

void read_flags() {
    residue = flags >> 8;
    signs = complex(1, (flags & CONJUGATES_INPUT) != 0 ? -1 : 1);
    factors = real_of(scale) * complex(1, (flags & CONJUGATES_OUTPUT) != 0 ? -1 : 1);
}

// Neighbouring invocations take neighbouring lines if `across`, and else neighbouring points.
void take_seat(const bool across) {
    const uint id = gl_LocalInvocationID.x, together = WORKGROUP / THREADS;
    const uint slot = across ? id % together : id / THREADS;
    lane = across ? id / together : id % THREADS;
    shared_line = slot * PITCH;
    const uint last = (lines - 1) / together;
    const uint group = (flags & RUNS_BACKWARDS) != 0 ? last - group_index() : group_index();
    const uint line = group * together + slot;
    is_live = line < lines;
    uint rest = min(line, lines - 1);
    ivec2 offsets = ivec2(0);
    for (uint axis = 0; axis <= AXES; axis++) {
        if (axis == PART_AXIS) {
            part = rest % PARTS;
            rest /= PARTS;
        }
        if (axis == AXES) break;
        const uint beyond = axis + 1 == AXES && PART_AXIS <= axis ? 0 : rest / axes[axis].extent;
        offsets += int(rest - beyond * axes[axis].extent) *
                   ivec2(axes[axis].from_stride, axes[axis].to_stride);
        rest = beyond;
    }
    line_offsets = offsets;
    from_line = real_address(from, offsets.x * (FROM_IS_COMPLEX ? 2 : 1));
    to_line = real_address(to, offsets.y * (TO_IS_COMPLEX ? 2 : 1));
}

// The position of a part's first point. The others follow SPACING apart.
uint load_origin() { return part / SPACING * (SPACING * LENGTH) + part % SPACING; }

// The first of several passes writes each part in one piece, where the later passes find their
// points in place. That reverses the digits of its number, whose bases are their lengths.
const bool REORDERS = SECOND != 0;
const uint STORE_SPACING = REORDERS ? 1 : SPACING;

uint store_origin() {
    if (!REORDERS) return load_origin();
    const uint fourth = PARTS / SECOND / THIRD;
    return LENGTH * (part / fourth / THIRD + SECOND * (part / fourth % THIRD + THIRD * (part % fourth)));
}

int from_offset(const uint position) { return int(position) * (FROM_STEP == STEP_ONE ? 1 : from_step); }
int to_offset(const uint position) { return int(position) * (TO_STEP == STEP_ONE ? 1 : to_step); }
