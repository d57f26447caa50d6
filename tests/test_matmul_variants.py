"""Matmul's algorithms, forced through a profile and run by the public call on ragged shapes."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from products import TYPES, assert_product, drawn, placed, widened
from support import Placed
from variants import covering_sample, listed

pytestmark = pytest.mark.slow

TILED, DIRECT, STAGED, PACKED = range(4)
KINDS = ["f32", "f64", "f16", "bf16", "split"]

# Nothing aligned; wide accesses with part of a slice; and whole slices and tiles.
SHAPES = [(131, 133, 277), (136, 72, 296), (256, 128, 512)]
CASES = list(itertools.product(SHAPES, ["nn", "nt", "tn", "tt"]))


def spelled(kind, shape, keys=""):
    dtype, precision = ("f32", " precision=split") if kind == "split" else (kind, "")
    return f"matmul {dtype} {'x'.join(map(str, shape))}{keys}{precision}"


def check_case(vk, forcer, kind, variant, case):
    (m, n, k), trans = case
    rng, dtype = np.random.default_rng(k), TYPES.get(kind, np.float32)
    # The rounding of a narrow result would hide small errors, so some results are f32.
    widens = kind in ("f16", "bf16") and trans in ("nn", "tt")
    out_dtype = np.float32 if widens else dtype
    a, b = drawn(rng, (2, m, k), dtype), drawn(rng, (2, k, n), dtype)
    before, bias = drawn(rng, (2, m, n), out_dtype), drawn(rng, n, dtype)
    orders = [[0, 2, 1] if flag == "t" else None for flag in trans]

    def check(gpu):
        left, right = (placed(gpu, x, order=o) for x, o in zip((a, b), orders, strict=True))
        out = Placed(gpu, before.shape, out_dtype)
        vk.matmul(
            left,
            right,
            out=out.holding(before),
            alpha=2,
            beta=-1,
            bias=placed(gpu, bias),
            precision="split" if kind == "split" else "full",
        )
        assert_product(out.result(), a, b, 2, widened(bias) - widened(before))

    problem = spelled(kind, (m, n, k), f"{'' if trans == 'nn' else ' trans=' + trans} batch=2")
    return forcer.check(f"{problem}{' out=f32' * widens} accumulate=yes bias=n", variant, check)


def compiles_quickly_on_a_cpu(variant):
    of = variant.get
    if of("algorithm") == TILED:
        return of("tile_m") * of("tile_n") * of("tile_k") <= 384 * of("workgroup")
    if of("algorithm") == DIRECT:
        return of("thread_m") * max(of("thread_n"), 4) * of("prefetch") <= 64
    subgroups = of("subgroups_m") * of("subgroups_n") * of("subgroups_k", 1)
    fetched = of("blocks_m") * of("subgroups_m") + of("blocks_n") * of("subgroups_n")
    products = of("blocks_m") * of("blocks_n") * of("tile_k") // of("subgroups_k", 1)
    return products <= 64 and (
        of("algorithm") == PACKED or fetched * of("tile_k") * of("prefetch") <= 32 * subgroups
    )


@pytest.mark.parametrize(
    ("algorithm", "kind"),
    [
        *itertools.product([TILED, DIRECT], KINDS[:4]),
        *(
            pytest.param(*pair, marks=pytest.mark.matrix_units)
            for pair in [*itertools.product([STAGED, PACKED], ["f16", "bf16"]), (PACKED, "split")]
        ),
    ],
)
def test_algorithm(vk, run, forcer, request, thinned, algorithm, kind):
    valid = listed(run, "valid", spelled(kind, SHAPES[2], " batch=2"))
    variants = [variant for variant in valid if variant["algorithm"] == algorithm]
    if not variants and algorithm >= STAGED:
        pytest.skip(f"the device or the build has no matrix units for {kind}")
    on_cpu = forcer.gpu.is_software
    if on_cpu:
        variants = list(filter(compiles_quickly_on_a_cpu, variants))
    extra = request.config.getoption("--variants")
    chosen = covering_sample(variants, extra, kind, ignored={"split_k"})
    if on_cpu and algorithm < STAGED and kind != "f32":
        chosen = chosen[: 2 + extra]  # They differ from f32 in their loads and stores alone.
    if algorithm >= STAGED and not extra:
        chosen = thinned(chosen, 4 if kind == "split" else 2)

    # The cases go round. Most splits are past 1, so every other variant is told not to split.
    cases, ran = itertools.cycle(CASES[i * 5 % len(CASES)] for i in range(len(CASES))), 0
    for _ in range(KINDS.index(kind) * 2):
        next(cases)
    for i, variant in enumerate(chosen):
        for case in itertools.islice(cases, 1 if on_cpu else 3):
            ran += check_case(vk, forcer, kind, variant | ({"split_k": 1} if i % 2 else {}), case)
    assert ran > len(chosen) / 2


@pytest.mark.matrix_units
@pytest.mark.parametrize(
    ("kind", "trans", "own"),
    [
        ("split", "tn", {"subgroups_m": 2, "tile_k": 32}),
        ("split", "nt", {"subgroups_n": 2, "blocks_m": 3, "stages": 2, "split_k": 2}),
        ("f16", "nn", {"subgroups_m": 2, "split_k": 3, "balanced": 1}),
    ],
)
def test_splitting_on_the_way_and_balancing(vk, run, forcer, rng, kind, trans, own):
    """Neither takes batches of b and an added c, as the other cases have them."""
    m, n, k = (139, 53, 277) if forcer.gpu.is_software else (1391, 533, 277)
    problem = spelled(kind, (m, n, k), f"{'' if trans == 'nn' else ' trans=' + trans}") + " bias=n"
    staged = [each for each in listed(run, "valid", problem) if each["algorithm"] == STAGED]
    if not staged:
        pytest.skip(f"the device or the build has no matrix units for {kind}")
    least = dict.fromkeys(["subgroups_m", "subgroups_n", "subgroups_k", "blocks_m", "blocks_n"], 1)
    variant = staged[0] | least | {"tile_k": 16, "stages": 1, "prefetch": 1, "split_k": 1} | own
    a, b, bias = (drawn(rng, shape, TYPES.get(kind, np.float32)) for shape in [(m, k), (k, n), n])
    orders = [[1, 0] if flag == "t" else None for flag in trans]

    def check(gpu):
        factors = (placed(gpu, x, order=o) for x, o in zip((a, b), orders, strict=True))
        out, precision = Placed(gpu, (m, n), a.dtype), "split" if kind == "split" else "full"
        vk.matmul(*factors, out=out.view, bias=placed(gpu, bias), precision=precision)
        assert_product(out.result(), a, b, 1, widened(bias))

    assert forcer.check(problem, variant, check)


def measured_winners(kind):
    """Each serves problems near its own, with any transposes, and f16 and bf16 serve each other."""
    same_size = (
        ("f16", "bf16") if kind in ("f16", "bf16") else ("f32" if kind == "split" else kind,)
    )
    for path in sorted(Path(__file__).resolve().parents[1].glob("results/*/vkern.json")):
        for row in json.loads(path.read_text())["results"]:
            family, dtype, *_ = row["problem"].split()
            if (
                family == "matmul"
                and dtype in same_size
                and ("split" in row["problem"]) == (kind == "split")
            ):
                yield row["config"]


@pytest.mark.parametrize("trans", ["nn", "nt", "tn", "tt"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_fallback_and_measured_winner(vk, run, forcer, kind, trans):
    if forcer.gpu.is_software:
        pytest.skip("these are a GPU's variants, which a CPU takes minutes to compile")
    sides = [1, 2, 4, 8, 16, 32, 48, 64, 96, 256, 1023, 1024, 1536, 4096, 20000]
    shapes = list(itertools.product(sides, sides, [3, 8, 16, 64, 128, 1024, 16384]))

    def fallbacks_of(dtype):
        problems = [spelled(dtype, shape, f" trans={trans}") for shape in shapes]
        problems += [
            spelled(dtype, shape, f" trans={trans} batch=4000")
            for shape in shapes
            if max(shape) <= 256
        ]
        return listed(run, "fallback", *problems)

    fallbacks = fallbacks_of(kind)
    if kind in ("f16", "bf16"):  # A call that is short of memory gets one of f32's tiles.
        fallbacks += [variant for variant in fallbacks_of("f32") if variant["algorithm"] == TILED]
    # A split's count and the tile swizzle are the same code whatever their value.
    by_code = {
        tuple(
            (name, value)
            for name, value in variant.items()
            if name not in ("band", "split_k", "pad")
        ): variant
        for variant in [*fallbacks, *measured_winners(kind)]
    }
    ran = sum(
        check_case(vk, forcer, kind, variant, (shape, trans))
        for variant in by_code.values()
        for shape in SHAPES[:2]
    )
    assert ran > len(by_code)
