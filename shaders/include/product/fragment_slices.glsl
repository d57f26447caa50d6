// How slices of a and b lie in shared memory for matrix units. A Source has `along_k`, and the `size`
// of its tile across k.

// A slice keeps its operand's orientation. An odd pitch spreads its lines over the banks.
uint units_in_line(Source source) {
    return (source.along_k ? TILE_K : source.size) / 8;
}

uint pitch_of(Source source) {
    return units_in_line(source) | 1;
}

uint slice_units(Source source) {
    return (source.along_k ? source.size : TILE_K) * pitch_of(source);
}

// One unit of a slice: where it starts in the slice, and where it goes in shared memory.
struct Unit {
    uint across, k, place;
    bool exists;
};

// This invocation's unit number `load`.
Unit own_unit(Source source, uint load) {
    const bool exists = has_turn(load, source.size * TILE_K / 8);
    const uint per_line = units_in_line(source);
    uvec2 run = own_run(load, per_line);
    // Eight neighbours store at once. If they span lines, they take lines that share no bank.
    if ((per_line == 2 || per_line == 4) && LOADERS % 32 == 0) {
        const uint first = own_run(0, per_line).x, together = 8 / per_line;
        run.x = first & ~7u | first % together * per_line | first % 8 / together;
        run.x += load * (LOADERS / per_line);
    }
    const uint place = run.x * pitch_of(source) + run.y;
    if (!exists) run = uvec2(0);
    return source.along_k ? Unit(run.x, 8 * run.y, place, exists)
                          : Unit(8 * run.y, run.x, place, exists);
}

uint place_of(Source source, uint across, uint k) {
    return source.along_k ? across * pitch_of(source) + k / 8 : k * pitch_of(source) + across / 8;
}

FragmentA shared_a(Source a, uint start, uint row, uint k) {
    FragmentA fragment;
    const uint place = start + place_of(a, row, k);
    if (a.along_k)
        coopMatLoad(fragment, units, place, pitch_of(a), gl_CooperativeMatrixLayoutRowMajor);
    else coopMatLoad(fragment, units, place, pitch_of(a), gl_CooperativeMatrixLayoutColumnMajor);
    return fragment;
}

FragmentB shared_b(Source b, uint start, uint column, uint k) {
    FragmentB fragment;
    const uint place = start + place_of(b, column, k);
    if (b.along_k)
        coopMatLoad(fragment, units, place, pitch_of(b), gl_CooperativeMatrixLayoutColumnMajor);
    else coopMatLoad(fragment, units, place, pitch_of(b), gl_CooperativeMatrixLayoutRowMajor);
    return fragment;
}
