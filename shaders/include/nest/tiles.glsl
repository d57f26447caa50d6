// Tiles of the last two axes, for a nest without reductions.
//
// An input that lies across the outputs, as a transposed one does, is read along its own memory into
// shared memory. Tiles also let the lines of a workgroup share what is broadcast to them, and spare
// each unit its divisions. Aligned elements of 8 and 16 bits go to shared memory packed, four lines of
// a column in each load.

layout(constant_id = 15) const uint TILE = 0;          // its lines, or 0 without tiles
layout(constant_id = 16) const uint COLUMN_WORDS = 0;  // in a tile's column of all staged inputs
layout(constant_id = 17) const bool HAS_PACKED = false;

#define LINES max(TILE, 1)
#define COLUMNS (WORKGROUP * HELD / LINES)
#define STAGED_AT(word, column) shared_words[(column) * (COLUMN_WORDS + 1) + (word)]

uint matrix;
uvec2 corner, tile_size;  // as lines and columns; the size as far as they exist

void find_tile() {
    const uint group = group_index();
    const uvec2 size = uvec2(argument(1), argument(2));
    const uvec2 tile = uvec2(LINES, COLUMNS), tiles = (size + tile - 1) / tile;
    const uint band = group / tiles.y;
    matrix = band / tiles.x;
    corner = uvec2(band - matrix * tiles.x, group - band * tiles.y) * tile;
    tile_size = min(size - corner, tile);
}

// Places past the tile's edge stand for the last that has room for so many lines and columns.
uvec2 within_matrix(const uvec2 place, const uvec2 room) { return corner + min(place, tile_size - room); }

// Beside a packed input, an invocation's units lie below each other, and so in the same words.
uvec2 place_of_unit(const uint slot) {
    const bool is_stacked = HAS_PACKED && UNROLL <= LINES;
    const uint element = ((is_stacked ? 0 : slot * WORKGROUP) + invocation_index()) * VECTOR;
    const uint line = element / COLUMNS;
    return uvec2(is_stacked ? line * UNROLL + slot : line, element % COLUMNS);
}

uvec2 place_to_stage(const uint number, const uint lines) {
    const uint element = (number * WORKGROUP + invocation_index()) * lines;
    return uvec2(element % LINES, element / LINES);
}

// The operands are the matrix's offset and its two strides. The details are the span, the size of an
// element, the first word in a column, and whether it is packed.
uvec4 load_to_stage(const uint at, const uint n) {
    const uint size = DETAIL(at, 1), lines = DETAIL(at, 3) != 0 ? 4 : 1;
    if (n % lines != 0) return uvec4(0);
    const uvec2 place = within_matrix(place_to_stage(n / lines, lines), uvec2(lines, 1));
    const uint offset = operand(at, 0, 0).x + place.x * operand(at, 1, 0).x + place.y * operand(at, 2, 0).x;
    return load_bytes(address_of(base_of(DETAIL(at, 0)), int(offset), size), lines << size);
}

void exchange_elements(const uint at, const bool back) {
    for (uint n = 0; n < HELD; n++) {
        const uvec2 place = back ? place_of_unit(n / VECTOR) + uvec2(0, n % VECTOR) : place_to_stage(n, 1);
        for (uint i = 0; 4 * i < 1u << DETAIL(at, 1); i++) {
            const uint word = DETAIL(at, 2) + i * LINES + place.x;
            if (back) REGISTER(at, n)[i] = STAGED_AT(word, place.y);
            else STAGED_AT(word, place.y) = REGISTER(at, n)[i];
        }
    }
}

void exchange_packed(const uint at, const bool back) {
    const uint bytes = 1u << DETAIL(at, 1);
    for (uint slot = 0; slot < UNROLL; slot++) {
        const uvec2 place = back ? place_of_unit(slot) : place_to_stage(slot, 4);
        const uint word = DETAIL(at, 2) + place.x * bytes / 4, shift = place.x * bytes % 4 * 8;
        for (uint i = 0; i < (back ? 4 : bytes); i++) {
            if (back)
                REGISTER(at, 4 * slot + i) =
                    packed(bitfieldExtract(STAGED_AT(word, place.y + i), int(shift), int(8 * bytes)));
            else STAGED_AT(word + i, place.y) = REGISTER(at, 4 * slot)[i];
        }
    }
}

// Moves a staged input from its register to shared memory, or back to where the outputs want it.
void exchange(const uint at, const bool back) {
    if (DETAIL(at, 3) != 0) exchange_packed(at, back);
    else exchange_elements(at, back);
}
