"""Products of integers and bools by each algorithm, forced through a profile, against NumPy."""

import numpy as np
import pytest

from products import placed
from support import Placed, refused
from variants import listed

TYPES = {
    "i32": np.int32, "u32": np.uint32, "i16": np.int16,
    "i8": np.int8, "u8": np.uint8, "bool": np.bool_,
}  # fmt: skip


def tiled(tile_k, *, stages=1, rolled=1, pairs=0, split_k=1, pad=0):
    switches = {name: 1 for name, is_on in (("rolled", rolled), ("pairs", pairs)) if is_on}
    tiles = {"algorithm": 0, "workgroup": 64, "tile_m": 32, "tile_n": 32, "tile_k": tile_k}
    tiles |= {"thread_m": 4, "lanes_n": 8, "stages": stages}
    return tiles | switches | {"band": 1, "split_k": split_k, "pad": pad}


def direct(thread_m, thread_n, lanes_k):
    lanes = {"algorithm": 1, "workgroup": 64, "thread_m": thread_m, "thread_n": thread_n}
    return lanes | {"lanes_k": lanes_k, "prefetch": 1, "band": 1, "split_k": 1, "pad": 0}


def full_range(rng, shape, dtype):
    """Bools are so rarely true that a product has both values."""
    if dtype == np.bool_:
        return rng.random(shape) < 0.07
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


RAGGED, ALIGNED = (37, 43, 149), (48, 80, 208)


def check_forced(vk, forcer, variant, types, shape, trans):
    (m, n, k), (name, out_name) = shape, (types.split() * 2)[:2]
    rng, dtype, out_dtype = np.random.default_rng(k), TYPES[name], TYPES[out_name]
    a, b = full_range(rng, (2, m, k), dtype), full_range(rng, (2, k, n), dtype)
    orders = [[0, 2, 1] if flag == "t" else None for flag in trans]
    offset = int(shape == RAGGED)

    def check(gpu):
        left, right = (
            placed(gpu, x, order=order, offset=offset)
            for x, order in zip((a, b), orders, strict=True)
        )
        out = Placed(gpu, (2, m, n), out_dtype)
        vk.matmul(left, right, out=out.view)
        np.testing.assert_array_equal(out.result(), np.matmul(a, b, dtype=out_dtype))

    keys = f" trans={trans}" * (trans != "nn") + " batch=2" + f" out={out_name}" * (" " in types)
    keys += f" align={a.itemsize},{a.itemsize},16" * offset
    return forcer.check(f"matmul {name} {m}x{n}x{k}{keys}", variant, check)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variant", "types", "shape", "trans"),
    [
        (tiled(8, rolled=0, stages=2), "i32", RAGGED, "nt"),
        (tiled(8, split_k=2), "i16", ALIGNED, "tn"),
        (tiled(8), "i8 i32", RAGGED, "tt"),
        (tiled(16, pairs=1, rolled=0), "i8 i32", ALIGNED, "nn"),
        (tiled(32, pairs=1), "u8 u32", RAGGED, "nn"),
        (tiled(64, pairs=1, stages=2, pad=1), "i8", RAGGED, "tt"),
        (tiled(16, pairs=1, split_k=2), "bool", ALIGNED, "tt"),
        (direct(4, 4, 2), "i8 i32", ALIGNED, "nn"),
        (direct(2, 1, 4), "u8 i32", RAGGED, "tt"),
        (direct(1, 4, 1), "u32", RAGGED, "nn"),
    ],
)
def test_algorithm(vk, forcer, variant, types, shape, trans):
    assert check_forced(vk, forcer, variant, types, shape, trans)


@pytest.mark.parametrize("types", ["i32", "i16", "i8", "i8 i32", "u8 u32", "bool"])
def test_every_fallback(vk, run, forcer, types):
    if forcer.gpu.is_software:
        pytest.skip("these are a GPU's variants, which a CPU takes minutes to compile")
    sides = [1, 4, 16, 64, 1023, 4096]
    problems = [
        f"matmul {types.split()[0]} {m}x{n}x{k}" for m in sides for n in sides for k in (16, 4096)
    ]
    variants = {
        str(variant | {"band": 1, "split_k": 1, "pad": 0}): variant
        for variant in listed(run, "fallback", *problems)
    }
    for i, variant in enumerate(variants.values()):
        for shape, trans in ((RAGGED, ("nn", "tt")[i % 2]), (ALIGNED, ("tn", "nt")[i % 2])):
            assert check_forced(vk, forcer, variant, types, shape, trans)


def test_matrix_units_take_no_integers(run):
    valid = listed(run, "valid", "matmul i16 64x64x64")
    assert {variant["algorithm"] for variant in valid} == {0, 1}


def test_a_sum_of_bytes_wraps_in_32_bits_and_never_saturates(vk, gpu):
    least = gpu.empty(2**17 + 3, np.int8).fill(-128)
    total = vk.matmul(least, least, out_dtype=np.int32).read()
    assert (total.dtype, total) == (np.int32, -(2**31) + 3 * 2**14)


def test_results_that_a_product_of_integers_cannot_have_are_refused(vk, gpu):
    of = {name: gpu.empty((2, 2), dtype) for name, dtype in TYPES.items()}
    with refused("DTYPE", "the result has type u32, and must have type i8 or i32$"):
        vk.matmul(of["i8"], of["i8"], out_dtype=np.uint32)
    with refused("DTYPE", "out has type i16, and must have type u8, i32 or u32$"):
        vk.matmul(of["u8"], of["u8"], out=of["i16"])
    for name in ("i16", "bool"):
        with refused("DTYPE", f"the result has type i32, and must have type {name}$"):
            vk.matmul(of[name], of[name], out_dtype=np.int32)
