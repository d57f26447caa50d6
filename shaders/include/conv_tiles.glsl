// The tiles of a convolution on matrix units. The pixels are their rows if y has its channels last, and else
// their columns. The shader has declared TILE_M and TILE_N.
const uint TILE_PIXELS = Y_IS_LAST ? TILE_M : TILE_N, TILE_FILTERS = Y_IS_LAST ? TILE_N : TILE_M;
const bool WIDE_C = WIDE_Y;

struct Tile {
    uint group, split, row, column, depth;
};

// Tiles run through the filters first, so that those which gather the same pixels run together.
Tile locate(uint index) {
    const uint down = ceil_div(push.filters, TILE_FILTERS), across = ceil_div(out_pixels(), TILE_PIXELS);
    const uint matrix = index / (down * across), split = SPLITS_K ? matrix / push.filter_groups : 0;
    const uvec2 first = uvec2(index % down * TILE_FILTERS, index / down % across * TILE_PIXELS);
    return Tile(matrix - split * push.filter_groups, split, Y_IS_LAST ? first.y : first.x, Y_IS_LAST ? first.x : first.y,
                min(push.split_depth, push.depth - split * push.split_depth));
}

bool is_in_c(uint row, uint column) {
    return (Y_IS_LAST ? column : row) < push.filters && (Y_IS_LAST ? row : column) < out_pixels();
}

Sums sums_at(Tile tile, uint row, uint column, vec4 quad) {
    return sums_of(tile.split, tile.group, Y_IS_LAST ? column : row, Y_IS_LAST ? row : column, quad);
}
