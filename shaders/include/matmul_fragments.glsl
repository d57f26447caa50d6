// What the matmul shaders for matrix units share.
#include "matmul.glsl"
#include "units.glsl"
#include "product/fragments.glsl"
#include "product/fragment_slices.glsl"

// `length` elements that take 16 bytes.
uvec4 fetch_unit(Source source, uint across, uint k, uint length) {
    const Run run = locate_run(source, across, k, length);
    if (IS_QUANTIZED(source.type)) return load_quantized(source, run, length);
    if (!source.wide) return load_ragged_unit(run.address, run.count * (16 / length), source.base);
    return run.count > 0 ? WordQuads(source.base).quads[run.index] : uvec4(0);
}
