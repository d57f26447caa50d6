"""What layers.py times, as source that both libraries run, and the table of its result."""

from typing import Any, NamedTuple

from network_tables import table


class Case(NamedTuple):
    """The shapes are those of a, b and c. `from_c` names the same call in examples/layers.c."""

    source: str
    dtypes: str
    small: str
    large: str
    from_c: str = ""


QKV = "2x4x50x32 2x4x50x32 2x4x50x32"
CASES = [
    Case("conv1d(a, b, padding=1)", "f16 f32", "1x24x100 32x24x3", "16x384x1500 384x384x3", "conv"),
    Case("conv1d(a, b, stride=5)", "f16", "1x1x4000 32x1x10", "8x1x160000 512x1x10"),
    Case("conv1d(a, b, padding=15, groups=a.shape[1])", "f16 f32", "1x32x90 32x1x31",
         "32x512x750 512x1x31"),
    Case("conv2d(a, b, padding=1)", "f16 bf16 f32", "1x16x15x15 24x16x3x3",
         "6x96x90x70 192x96x3x3", "conv"),
    Case("conv2d(a, b, padding=3, groups=a.shape[1])", "f16", "1x16x15x15 16x1x7x7",
         "24x192x30x30 192x1x7x7"),
    Case("conv3d(a, b, padding=1)", "f16 f32", "1x8x6x10x10 8x8x3x3x3",
         "2x32x40x48x48 64x32x3x3x3", "conv"),
    Case("conv_transpose1d(a, b, stride=8, padding=4)", "f16 f32", "1x32x40 32x16x16",
         "4x512x600 512x256x16"),
    Case("conv_transpose2d(a, b, stride=2, padding=1)", "f16 f32", "1x32x7x7 32x16x4x4",
         "16x256x40x40 256x128x4x4", "conv_transpose"),
    Case("conv_transpose3d(a, b, stride=2)", "f16", "1x16x4x5x5 16x8x2x2x2",
         "2x128x20x24x24 128x64x2x2x2"),
    Case("gradients(conv2d, a, b, padding=1)", "f16 f32", "4x16x15x15 24x16x3x3",
         "24x96x40x40 192x96x3x3"),
    Case("attention(a, b, c)", "f16 bf16 f32", QKV, "4x16x1500x80 4x16x1500x80 4x16x1500x80",
         "attention"),
    Case("attention(a, b, c, causal=True)", "f16", QKV,
         "2x24x3000x128 2x8x3000x128 2x8x3000x128"),
    Case("attention(a[:, :, :1], b, c)", "f16", QKV, "12x28x1x128 12x4x6000x128 12x4x6000x128"),
    Case("gradients(attention, a, b, c, causal=True)", "f16 f32", QKV,
         "6x10x900x64 6x10x900x64 6x10x900x64"),
    Case("dense(a, b_in_4_bits)", "f16", "1x320 960x320", "1x5120 13824x5120", "dense_in_4_bits"),
    Case("dense(a, b_in_4_bits) * 2", "f16", "7x320 960x320", "700x2560 6912x2560"),
    Case("dense(a, b_in_8_bits)", "f16", "3x320 960x320", "3x3584 18944x3584"),
    Case("integer_product(a, b)", "i8", "40x96 96x72", "3000x2048 2048x5000"),
    Case("rms_norm(a, b)", "f16 f32", "5x320 320", "12000x2560 2560", "rms_norm"),
    Case("group_norm(a, 8, b, c)", "f16 f32", "1x32x9x9 32 32", "8x256x96x96 256 256"),
    Case("rotary(a)", "f16", "4x9x32", "96x3000x128", "rotary"),
    Case("silu(a) * b", "f16", "5x960 5x960", "6000x6912 6000x6912"),
    Case("resize(a, scale=2)", "f16", "1x8x9x9", "8x128x80x80"),
    Case("resize(a, scale=2, mode='linear')", "f16", "1x8x9x9", "8x128x80x80"),
    Case("gradients(softmax_cross_entropy, a, targets=labels)", "f16 f32", "9x100", "3000x49152"),
    Case("clip_by_norm([a, b, c], 1)[0]", "f32", "64x64 64 640", "4000x3000 3000 9000x3000"),
]  # fmt: skip


def ratios(timed: dict[str, Any]) -> list[str]:
    ours, theirs = timed["seconds"], timed["peer_seconds"]
    pairs = ("replayed", "graph"), ("eager", "eager"), ("from C", "eager")
    return [
        f"{ours['replayed'] * 1e6:.1f}",
        *(f"{theirs[peer] / ours[way]:.2f}" if way in ours else "" for way, peer in pairs),
    ]


def tables(document: dict[str, Any]) -> list[str]:
    """Of the small inputs, and of the large."""
    return [
        table(
            "Call|Type|Replayed, µs|Ratio|Eagerly|From C",
            ([f"`{row['source']}`", row["dtype"], *ratios(row[size])] for row in document["rows"]),
        )
        for size in ("small", "large")
    ]
