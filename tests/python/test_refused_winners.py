"""A winner that the driver does not compile."""

import re

import pytest

from support import set_winners

WIDE = {"workgroup": 64, "vector": 1, "unroll": 8}
SUM = {"workgroup": 64, "vector": 1, "lanes": 32, "unroll": 2, "steps": 1}
TILES = {"workgroup": 32, "tile_m": 32, "tile_n": 16, "tile_k": 8, "thread_m": 4, "lanes_n": 4}
PASSES = {"row_points": 4, "rows": 2, "column_points": 16, "columns": 64}

# A tuned problem, its winner, the shape of x for a given n, and what to compute.
CASES = {
    "lazy": ("map f32 1024 op=add(mul(a,a),a)", WIDE, "(n * 8,)", "x * x + x"),
    "reduce": ("reduce f32 1024 op=sum", SUM, "(n * 8,)", "x.sum()"),
    "matmul": ("matmul f32 128x128x128", TILES, "(128, 128)", "x @ x"),
    "fft": ("fft c64 128x64 ndim=1", PASSES, "(n, 64)", "xp.fft.fft(x.astype('complex64'))"),
}


def workgroup_of(constants):
    return int(constants.split(",")[0])


@pytest.mark.parametrize("case", CASES)
def test_the_fallback_runs_and_the_driver_is_asked_once(python, faulty, database, case):
    problem, winner, shape, expression = CASES[case]
    script = f"""
        import numpy as np, vkern, vkern.fft
        compute = lambda xp, x: {expression}
        for n in (128, 128, 256, 256):
            x = np.random.default_rng(n).integers(0, 4, {shape}).astype("float32")
            np.testing.assert_allclose(compute(vkern, vkern.asarray(x)), compute(np, x), atol=1e-3)
        """

    def log_with(**faults):
        env = faulty(SAY_CONSTANTS="1", **faults)
        return python(script, VKERN_DB=database, VKERN_LOG="select", **env).stderr

    set_winners(database, {problem: winner})
    log = log_with()
    # A winner's pipelines compile side by side, so they come in any order.
    compiled = re.search(r"\(user: tuned at .*\n((?:constants .*\n)+)", log)[1]
    constants = min(re.findall(r"constants (.*)", compiled), key=workgroup_of)
    log = log_with(REFUSAL=constants)
    assert re.search(rf"{re.escape(problem)} -> .*fallback: the winner does not compile", log)
    assert log.count(f"constants {constants}\n") == 1
