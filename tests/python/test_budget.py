"""Memory stays within the driver's budget, which the layer complains of otherwise."""

import textwrap

import pytest

import presented


@pytest.fixture
def within(python, poorer, gpu):
    presented.skip_under("limits")
    if b"Mesa 22." in gpu.info().driver:
        pytest.skip("the driver tells of no budget")
    start = "import os, numpy as np, pytest, vkern as vk\nMIB, device = 2**20, vk.Device()\n"
    return lambda mib, script, **env: python(
        start + textwrap.dedent(script), **poorer("budget", BUDGET_MIB=mib), **env
    )


def test_a_full_budget_is_an_error_that_passes_and_results_can_still_be_read(within):
    within(
        100,
        """
        assert 70 * MIB < device.memory().limit_bytes <= 100 * MIB
        arrays = [vk.ones(10 * MIB, "float32")]
        with pytest.raises(MemoryError, match="the driver's budget of 100.00 MiB"):
            while True:
                arrays.append(vk.empty(MIB // 4, "float32"))
        assert device.memory().used_bytes > 70 * MIB
        assert np.asarray(arrays[0]).min() == 1
        os.environ["POOR_BUDGET_MIB"] = "200"
        assert float(vk.sum(vk.ones(16 * MIB, "float32"))) == 16 * MIB
        """,
    )


def test_idle_blocks_go_back_when_the_budget_shrinks(within):
    within(
        240,
        """
        idle = [vk.empty(MIB, "float32") for _ in range(32)]
        del idle
        assert device.memory().reserved_bytes >= 128 * MIB
        os.environ["POOR_BUDGET_MIB"] = "100"
        kept = vk.ones(16 * MIB, "float32")
        assert device.memory().reserved_bytes == 64 * MIB
        os.environ["POOR_BUDGET_MIB"] = "32"
        assert device.memory().limit_bytes == 64 * MIB
        with pytest.raises(MemoryError, match="budget of 32.00 MiB leaves 0"):
            vk.empty(1, "float32")
        """,
    )


def test_a_new_block_is_no_larger_than_fits(within):
    within(
        20,
        """
        assert vk.arange(3).tolist() == [0, 1, 2]
        assert 10 * MIB <= device.memory().reserved_bytes <= 18 * MIB
        """,
    )


def test_calls_that_take_scratch_memory_run_within_a_small_budget(within):
    within(
        48,
        """
        from vkern import nn
        images, weights = vk.ones((1, 16, 200, 200), "float32"), vk.ones((16, 16, 5, 5), "float32")
        assert np.unique(np.asarray(nn.conv2d(images, weights))).tolist() == [400]
        rows = vk.ones((33, 70001), "float32")
        assert np.unique(np.asarray(rows @ rows.T)).tolist() == [70001]
        """,
    )


def test_the_phases_of_a_transposed_convolution_go_one_by_one_if_all_would_not_fit(within):
    script = """
        x = np.random.default_rng(1).integers(-9, 9, (1, 1, 1_100_001)).astype("f")
        y = vk.nn.conv_transpose1d(x, vk.asarray([[[2, 3]]], "float32"), [1], stride=3)
        wanted = (x[..., None] * [2, 3, 0] + 1).ravel()[:-1]
        np.testing.assert_array_equal(np.asarray(y)[0, 0], wanted)
    """
    logs = [within(mib, script, VKERN_LOG="select").stderr for mib in (64, 200)]
    assert ["filters=2" in log for log in logs] == [False, True]
