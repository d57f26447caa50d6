"""What Vulkan leaves to a driver, and what particular ones get wrong, changes no result."""

import re

import numpy as np
import pytest

import lacks
import presented
from support import refused


def caps_loops(gpu):
    found = re.search(r"^llvmpipe Mesa (\d+)", gpu.info().driver.decode())
    return bool(found) and int(found[1]) < 25


def fixed(workgroup=64, spare=0):
    """The parameters of row_sums, with one value each."""
    values = {"workgroup": workgroup, "turn": 0, "spare": spare}
    return [{"name": name, "values": [value], "default": value} for name, value in values.items()]


def test_a_users_kernel_past_the_shared_memory_is_refused(vk, gpu, template):
    kernel = template("row_sums", parameters=fixed(spare=2**20)).loaded(vk)
    with refused("LIMIT", f"takes {4 * (2**20 + 132)} bytes of shared memory"):
        kernel.run(gpu, [gpu.array([[1, 2]])], [0], [None])


def test_a_long_loop_of_a_users_kernel_is_right_or_refused(vk, gpu, template):
    kernel = template("row_sums").loaded(vk)
    short, long = (
        kernel.run(gpu, [gpu.array(np.ones((3, columns), np.float32))], [0.5], [None])[0]
        for columns in (60_000, 70_000)
    )
    assert short.read().tolist() == [60_000.5] * 3
    if caps_loops(gpu):
        with refused("LIMIT", "went round its loops more than 65535 times"):
            long.read()
    else:
        assert long.read().tolist() == [70_000.5] * 3


def test_no_winner_takes_a_chain_past_a_cap_on_loops(vk, forcer, rng):
    text = "add(add(add(add(mod(a,s0),mod(a,s1)),mod(a,s2)),mod(a,s3)),mod(a,s4))"
    x, divisors = rng.integers(2**61, 2**62, 2**16), [3, 5, 7, 11, 13]

    def check(gpu):
        total = vk.reduce((text, gpu.array(x), *divisors), "sum").read()
        assert total == sum((x % each).sum() for each in divisors)

    variant = {"workgroup": 64, "vector": 4, "lanes": 64, "unroll": 4, "steps": 16}
    was_selected = forcer.check(f"reduce i64 65536 op=sum of={text}", variant, check)
    assert was_selected != caps_loops(forcer.gpu)


@pytest.mark.parametrize("reproducible", [0, 1])
def test_only_a_driver_that_caps_loops_refuses_a_large_window(python, gpu, reproducible):
    done = python(
        """
        import numpy as np, vkern as vk
        x = np.arange(128 * 128, dtype=np.float32).reshape(1, 1, 128, 128) % 7
        np.testing.assert_allclose(vk.nn.average_pool(vk.asarray(x), 128).item(), x.mean(), 1e-6)
        """,
        status=int(caps_loops(gpu)),
        VKERN_REPRODUCIBLE=reproducible,
    )
    assert ("a window holds at most" in done.stderr) == caps_loops(gpu)


def test_f64_rests_on_no_rough_quotient_or_root(python, poorer):
    lacks.skip_without_f64()
    python(
        """
        import math, numpy as np, vkern as vk
        from vkern import nn

        def close(actual, expected):
            np.testing.assert_allclose(actual, expected, rtol=2e-14, atol=2e-15)

        host = np.random.default_rng(1).normal(size=(3, 35))
        x = vk.asarray(host)
        close(nn.softmax(x), np.exp(host) / np.exp(host).sum(1, keepdims=True))
        close(nn.layer_norm(x, epsilon=0), ((host.T - host.mean(1)) / host.std(1)).T)
        close(nn.average_pool(x[None, None], (3, 7))[0, 0, 0], host.reshape(3, 5, 7).mean((0, 2)))
        gelu = host / 2 * np.vectorize(math.erfc)(-host / math.sqrt(2))
        close(nn.dense(x, vk.eye(35), activation="gelu"), gelu)
        weight = vk.zeros(host.shape)
        nn.AdaGrad([weight], 1, epsilon=0.25).step([x])
        close(weight, -host / (abs(host) + 0.25))
        long = np.resize(host, 3 * 2**16)
        spectrum = np.fft.fft(long)
        found = np.asarray(vk.fft.fft(vk.asarray(long)))
        assert abs(found - spectrum).max() < 1e-14 * abs(spectrum).max()
        """,
        **poorer("arithmetic"),
    )


def test_moltenvk_keeps_signed_zeros_and_gets_no_small_workgroup(python, poorer):
    """The layer also complains of any specialization constant."""
    python(
        """
        import numpy as np, vkern as vk
        zeros, ones = vk.asarray([0.0, -0.0], "float32"), vk.asarray([-1, 1], "float32")
        for product in zeros * ones, zeros / ones, vk.cumsum(zeros * ones):
            assert np.signbit(np.asarray(product)).all()
        assert np.signbit(vk.prod(vk.stack([zeros, ones]), 0).tolist()).all()
        for length in 17, 23, 79, 129, 257:
            x = np.random.default_rng(length).normal(size=(3, length)).astype(np.complex64)
            np.testing.assert_allclose(vk.fft.fft(vk.asarray(x)), np.fft.fft(x), atol=1e-4)
        """,
        **poorer("moltenvk"),
    )


@pytest.mark.parametrize("workgroup", [16, 64])
def test_moltenvk_refuses_a_users_barrier_in_a_small_workgroup(run, poorer, template, workgroup):
    options = template("row_sums", parameters=fixed(workgroup=workgroup)).options
    done = run("vkbench", "accuracy", *options, status=int(workgroup < 64), env=poorer("moltenvk"))
    assert ("barrier() works only in workgroups" in done.stdout + done.stderr) == (workgroup < 64)


def test_modules_declare_that_special_values_are_kept(run, poorer, tmp_path):
    presented.skip_under("limits")
    env = poorer("timestamps", MODULES=tmp_path)
    run("vkbench", "accuracy", "--problem=norm f32 3x5 op=softmax", env=env)
    modules = [np.fromfile(path, np.uint32) for path in tmp_path.iterdir()]
    assert modules
    for words in modules:
        # OpExecutionMode, with SignedZeroInfNanPreserve for 32 bits.
        starts = np.flatnonzero(words[:-3] == 4 << 16 | 16)
        assert [4461, 32] in [words[at + 2 : at + 4].tolist() for at in starts]
