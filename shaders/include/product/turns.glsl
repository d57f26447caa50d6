// How the invocations of a workgroup share the loads of a slice.

// A shader may divide its workgroup into teams, each of which loads whole slices.
#ifndef TEAMS
#define TEAMS 1u
#endif
const uint LOADERS = WORKGROUP / TEAMS;

uint own_loader() {
    return TEAMS == 1 ? gl_LocalInvocationID.x : gl_LocalInvocationID.x % LOADERS;
}

// The runs of a slice are dealt out to its loaders in turns. This gives the (line, run within it)
// of an invocation's turn, as its first plus a constant where it can, which compilers do not see.
uvec2 own_run(uint turn, uint runs_in_line) {
    const uint own = own_loader(), index = turn * LOADERS + own;
    if (LOADERS % runs_in_line != 0) return uvec2(index / runs_in_line, index % runs_in_line);
    return uvec2(own / runs_in_line + turn * (LOADERS / runs_in_line), own % runs_in_line);
}

// The last turn may not go round.
bool has_turn(uint turn, uint runs) {
    return (turn + 1) * LOADERS <= runs || turn * LOADERS + own_loader() < runs;
}
