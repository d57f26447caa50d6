"""Long work gets past a watchdog, which the same work does not if it is left whole."""

import pytest

import presented

pytestmark = pytest.mark.slow

PERIOD_MS = 100

# Each does work in proportion to n, and checks its result.
WORKS = {
    "matmul": "check(ones(32 * n, 512) @ ones(512, 512), 512)",
    "convolution": "check(vk.nn.conv2d(ones(n, 32, 18, 18), ones(32, 32, 3, 3)), 288)",
    "fft": "check(vk.fft.fft(vk.ones((8 * n, 2003), 'complex64'))[:, 0].real.round(), 2003)",
    "sort": "check(vk.sort(ones(16 * n, 1000)), 1)",
    "chain": "check(vk.sum(vk.exp(vk.sin(ones(32 * n, 1) - ones(4096))), axis=1), 4096)",
    "many calls": "a = ones(n, 512); b = ones(512, 512) / 512\n"
    "    for _ in range(30): a = a @ b\n"
    "    check(a, 1)",
    "replay": "a = ones(32 * n, 512); b = ones(512, 512) / 512\n"
    "    check(vk.nn.Recording(lambda a: a @ b @ b, a)(a * 2), 2)",
}
SCRIPT = """
import numpy as np, vkern as vk, vkern.nn
def ones(*shape):
    return vk.ones(shape, "float32")
def check(result, value):
    assert (np.asarray(result) == value).all()
def work(n):
    {}
"""
UNTIL_LOST = """
try:
    for n in (2**i for i in range(14)):
        work(n)
except RuntimeError as error:
    assert "stopped with VK_ERROR_DEVICE_LOST" in str(error), error
    print(n)
"""


@pytest.mark.parametrize("name", WORKS)
def test_work_of_several_periods_passes(python, poorer, gpu, name):
    if not gpu.is_software:
        pytest.skip("a GPU would need too much memory to be busy so long")
    script = SCRIPT.format(WORKS[name])
    # The heap matters where the whole suite runs on a small one.
    watched = poorer("watchdog", WATCHDOG_SECONDS=PERIOD_MS / 1000, HEAP_MIB=4096)
    # Debian 12's validation layer takes a lost device's work for pending, though Vulkan ends it.
    unvalidated = watched | {"VK_INSTANCE_LAYERS": presented.LAYER}
    whole = python(script + UNTIL_LOST, **unvalidated, VKERN_WATCHDOG_MS=0)
    assert "The watchdog bites" in whole.stderr
    python(f"{script}work({3 * int(whole.stdout)})", **watched, VKERN_WATCHDOG_MS=PERIOD_MS)
