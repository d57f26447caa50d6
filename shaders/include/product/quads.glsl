// Storing quads of a tile. The shader has defined `epilogue`, and `sums_at` for a place in the tile.

// Stores the first `count` sums of a quad. With fewer than 4, the result must not be wide.
void store_quad(Tile tile, uint row, uint column, real4 quad, uint count) {
    const Epilogue to = epilogue();
    [[unroll]] for (uint i = 0; i < (to.wide ? 1 : count); i++)
        store_sums(to, i, sums_at(tile, row, column + i, to.wide ? quad : real4(quad[i])));
    store_waiting(to);
}
