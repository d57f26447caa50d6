"""Programs give through the graph what they give one call at a time, and what NumPy gives."""

import pickle
import sys

import numpy as np
import pytest

import vkern
from conftest import SANITIZER
from vkern import nn

from . import programs
from .twins import TESTS_ALL

SEEDS = 150 if TESTS_ALL else 9


@pytest.mark.slow
def test_random_programs(run, build, tmp_path):
    def results(setting):
        env = {**SANITIZER, "PYTHONPATH": build / "python", "VKERN_GRAPH": setting}
        run(sys.executable, programs.__file__, tmp_path / setting, SEEDS, env=env)
        return pickle.loads((tmp_path / setting).read_bytes())

    gradients = 0
    for seed, pair in enumerate(zip(results("on"), results("off"), strict=True)):
        for graph, eager, host in zip(*pair, programs.results_of(seed, np), strict=True):
            np.testing.assert_allclose(graph, eager, 0, 0 if seed % 3 == 0 else 1e-5, err_msg=seed)
            if host is None:
                gradients += 1
            else:
                np.testing.assert_allclose(graph, host, 0, 1e-5, err_msg=seed)
    assert gradients > 0


@pytest.mark.arrays
def test_a_loop_takes_each_rounds_scalars_and_rows(rng):
    host = rng.integers(-9, 9, (300, 7)).astype(np.float32)
    rows, total = vkern.asarray(host), vkern.zeros(7, "float32")
    for i in range(300):
        total = total + rows[i] * i
        if i % 50 == 0:
            assert total.tolist() == (np.arange(i + 1) @ host[: i + 1]).tolist()
    assert total.tolist() == (np.arange(300) @ host).tolist()


@pytest.mark.arrays
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_gelu_after_a_product_keeps_its_bound(dtype):
    x = vkern.linspace(-12, 6, 4096, dtype=dtype).reshape(-1, 4)
    fused = np.asarray(nn.gelu(x @ vkern.eye(4, dtype=dtype)))
    alone = np.asarray(nn.gelu(x))
    np.testing.assert_array_max_ulp(fused, alone, 0 if dtype == "float32" else 1)
