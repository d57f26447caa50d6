"""What vkern does about each thing that a device may lack. `--present` runs any test on one."""

import json
import os

import numpy as np
import pytest

from conftest import ROOT
from lacks import multiplies

pytestmark = pytest.mark.slow

FAMILIES = ROOT / "tests" / "families.txt"


def test_lavapipe_lacks_no_type_so_that_no_test_skips_for_one(gpu):
    if not gpu.is_software or "POOR_TRAITS" in os.environ:
        pytest.skip("this device may lack some")
    assert multiplies(np.float64)
    assert multiplies(np.float16)


def test_a_gpus_fallbacks_are_right_on_the_poorest_device(run, poorer):
    """Lavapipe has fallbacks of its own, except for reproducible results."""
    named = ["--workload", FAMILIES]
    env = {**poorer("all"), "VKERN_REPRODUCIBLE": 1}
    done = run("vkbench", *named, "--rows-only", "--quick", "--max-time=0", "--json=-", env=env)
    errors = [row["error"] for row in json.loads(done.stdout)["results"]]
    assert len(errors) == len(FAMILIES.read_text().splitlines()) - 1
    assert max(errors) < 1e-5


def test_calls_that_need_a_missing_type_are_refused_and_the_rest_run(python, poorer):
    python(
        """
        import numpy as np, pytest, vkern as vk, vkern.nn
        half, double = (vk.asarray([[3, 1], [2, 4]], dtype) for dtype in ("float16", "float64"))
        whole = vk.asarray([2**40, 3])
        for call in (lambda: half @ half, lambda: vk.nn.softmax(half)):
            with pytest.raises(TypeError, match="needs 16-bit storage .storageBuffer16BitAccess"):
                call()
        for call in (
            lambda: double + 1,
            lambda: double @ double,
            lambda: vk.fft.fft(double),
            lambda: vk.scatter_add(double, [0], double[:1]),
            lambda: whole / 2,
            lambda: whole.mean(),
        ):
            with pytest.raises(TypeError, match="needs f64 arithmetic .shaderFloat64"):
                call()
        assert (half * half).sum().item() == 30
        assert (whole * whole[1]).tolist() == [3 * 2**40, 9]
        assert vk.sort(double.T).tolist() == [[2, 3], [1, 4]]
        """,
        **poorer("narrow-types,wide-types"),
    )


def test_data_and_faults_cross_memory_that_is_not_coherent(python, poorer):
    python(
        """
        import numpy as np, pytest, vkern as vk
        rng = np.random.default_rng(1)
        for count in (1, 3, 255, 257, 16385, 2**22 - 1, 2**22 + 1, 2**25 + 77):
            host = rng.integers(0, 2, count, bool)
            assert (np.asarray(vk.asarray(host)) == host).all(), count
        table = vk.arange(5, dtype="int32")
        for index in (7, 9):
            with pytest.raises(IndexError, match=f"index {index}"):
                vk.take(table, vk.asarray([index])).tolist()
            assert vk.take(table, vk.asarray([3])).tolist() == [3]
        """,
        **poorer("coherence"),
    )


def test_a_full_heap_is_an_error_that_passes_and_results_can_still_be_read(python, poorer):
    """As on a phone, the memory for transfers is in the same heap."""
    python(
        """
        import numpy as np, pytest, vkern as vk
        kept, arrays = vk.ones(10 * 2**20, "float32"), []
        kept.device.wait()
        with pytest.raises(MemoryError, match="out of device memory"):
            arrays.extend(vk.empty(2**18, "float32") for _ in range(256))
        assert len(arrays) >= 160
        assert (np.asarray(kept) == 1).all()
        arrays.clear()
        assert vk.ones(40 * 2**20, "int32").sum().item() == 40 * 2**20
        """,
        **poorer("heap", HEAP_MIB=256),
    )
