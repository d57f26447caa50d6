"""Every kernel that knows of subgroups, at each size that the device can be given."""

import random
import re

import pytest

from presented import with_subgroups_of
from support import set_winners
from test_matmul_variants import compiles_quickly_on_a_cpu
from variants import listed

pytestmark = pytest.mark.slow

PROBLEMS = [
    "reduce f32 70001 op=argmax",
    "reduce f32 37x1029 op=sum axis=1",
    "reduce f32 1031x12 op=max axis=0",
    "norm f32 37x1029 op=softmax",
    "norm f32 101x52 op=layer",
    "matmul f32 3x133x1277 trans=nt",
    "matmul f32 131x133x77",
    "conv f32 2x5x9x11 filters=7 window=3 pad=1",
]


def spread_over_lanes(variants, problem):
    """One of each algorithm, with fewer lanes than a subgroup has and with more."""
    kinds = {}
    for variant in random.Random(problem).sample(variants, len(variants)):
        lanes = variant.get("lanes", variant.get("lanes_k", 1))
        if not problem.startswith("matmul") or compiles_quickly_on_a_cpu(variant):
            kinds.setdefault(
                (variant.get("algorithm"), lanes > variant["subgroup"], lanes > 1), variant
            )
    return list(kinds.values())


@pytest.mark.parametrize("size", [4, 8, 16, 32, 64])
def test_results_are_right_at_this_size(run, gpu, tmp_path, size):
    if gpu.is_software and size == 16 and b"Mesa 22" not in gpu.info().driver:
        pytest.skip("later lavapipes overrun their stack with vectors of 512 bits")
    env = with_subgroups_of(size) if gpu.is_software and size <= 16 else {}
    chosen = {}
    for problem in PROBLEMS:
        valid = [v for v in listed(run, "valid", problem, env=env) if v.get("subgroup") == size]
        if not valid and not chosen:
            pytest.skip(f"the device has no subgroups of {size}")
        chosen[problem] = spread_over_lanes(valid, problem)
        assert chosen[problem], problem
    database = tmp_path / "profiles.db"
    run("vktune", "--db", database, "--problem", "map f32 64 op=add", "--trials", 1, env=env)
    for turn in range(max(map(len, chosen.values()))):
        winners = {problem: each[turn] for problem, each in chosen.items() if turn < len(each)}
        set_winners(database, winners)
        problems = [word for problem in winners for word in ("--problem", problem)]
        done = run(
            "vkbench", "accuracy", "--db", database, *problems, env=env | {"VKERN_LOG": "select"}
        )
        assert len(re.findall(rf"subgroup={size} .*\(user", done.stderr)) == len(winners)
