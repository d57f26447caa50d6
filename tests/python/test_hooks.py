"""Products, convolutions, norms, gathers and transforms take in the calls around them."""

import json
import re
import sys

import numpy as np
import pytest

import presented
import vkern
from conftest import SANITIZER
from lacks import multiplies
from variants import covering_sample, listed
from vkern import fft, nn

from . import hooks
from .test_nests import hostile
from .twins import TESTS_ALL

pytestmark = pytest.mark.arrays


@pytest.mark.parametrize("name", hooks.CASES, ids=lambda name: f"{name} {hooks.CASES[name][2]}")
def test_a_case(name):
    hooks.check(name)


@pytest.fixture
def script(run, build):
    def logs_of(*arguments, **env):
        env = {**SANITIZER, "PYTHONPATH": build / "python", **env}
        parts = re.split(
            "--- (.*)", run(sys.executable, hooks.__file__, *arguments, env=env).stderr
        )
        return list(zip(parts[1::2], parts[::2], strict=False))

    return logs_of


@pytest.fixture
def takes_hooks(python):
    """A driver that caps loops gets fewer, and so does one with few push constants."""
    source = "import vkern\nx = vkern.ones((8, 8)); x.tolist(); abs(vkern.nn.softmax(x)).tolist()"
    presented.skip_under("limits")
    if "softmax abs" not in python(source, VKERN_LOG="graph").stderr:
        pytest.skip("the device caps loops")


# Their variants cannot, or the work is not worth it.
APART = {
    "matmul of a computed slice",
    "conv of a computed x",
    "fft of columns",
    "fft joined on a long line",
    "fft joined at a prime",
}


@pytest.mark.slow
@pytest.mark.usefixtures("takes_hooks")
def test_each_is_one_group_on_a_graphics_card(script, poorer, gpu):
    if not gpu.is_software:
        pytest.skip("a real GPU has costs of its own")
    logs = script(*hooks.CASES, VKERN_LOG="graph", **poorer("card"))
    assert len(logs) == len(hooks.CASES)
    assert {name for name, log in logs if log.count("group") > 1 or "apart" in log} == APART


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "matmul whole with a bias",
        "matmul ragged to argmin",
        "matmul batched to sums",
        "matmul whole in f16",
        "matmul ragged to two results",
        "matmul of a computed a",
        "matmul of a computed b",
        "conv of odd planes",
        "conv of a computed x",
        "norm of extreme rows",
        "fft joined for reals",
        "fft rfft 107",
    ],
)
def test_variants(script, run, database, request, name):
    if not multiplies(np.dtype(hooks.CASES[name][2])):
        pytest.skip("the device lacks the type")
    ((_, log),) = script(name, VKERN_LOG="select")
    problem = re.search(f"vkern: ({name.split()[0]} .*) -> ", log)[1]
    extra = request.config.getoption("--variants")
    variants = covering_sample(listed(run, "valid", problem), extra, problem)
    variants = variants if TESTS_ALL else variants[:3]
    forced = json.dumps([{problem: variant} for variant in variants])
    logs = script(name, WINNERS=forced, VKERN_DB=database, VKERN_LOG="select")
    for variant, (_, log) in zip(variants, logs, strict=True):
        words = " ".join(f"{key}={value}" for key, value in variant.items())
        assert f"{problem} -> {words} (user" in log


HOSTS = {
    "matmul": lambda x: x @ vkern.eye(64, dtype="float32"),
    "conv": lambda x: nn.conv2d(x[None, None], vkern.ones((1, 1, 1, 1), dtype="float32"))[0, 0],
    "softmax": lambda x: nn.softmax(x * 30),
}


@pytest.mark.parametrize("name", HOSTS)
def test_an_epilogue_keeps_numpys_bits_on_any_data(rng, name):
    x = vkern.asarray(rng.standard_normal((72, 64), np.float32))
    b, c = (hostile(rng, (72, 64), 0.3) for _ in range(2))
    own = HOSTS[name](x)
    result = (own * vkern.asarray(b) + vkern.asarray(c)) / own
    vkern.Device().flush()
    with np.errstate(all="ignore"):
        own = np.asarray(own)
        np.testing.assert_array_equal(np.asarray(result), (own * b + c) / own)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_an_epilogue_gets_the_rounded_product(rng, dtype):
    a, b = (
        vkern.asarray(rng.standard_normal((48, 48), np.float32)).astype(dtype) for _ in range(2)
    )
    wanted = np.asarray(a @ b, np.float32)
    np.testing.assert_array_equal(np.asarray((a @ b).astype("float32") * 1), wanted)


def test_the_first_of_equal_extremes_and_the_first_nan_count(rng):
    a, b = rng.integers(0, 2, (300, 4)), rng.integers(0, 3, (4, 500))
    shifts = np.zeros((300, 500), np.float32)
    shifts[::7, [499, 130]] = np.nan
    given = [vkern.asarray(each.astype(np.float32)) for each in (a, b, shifts)]
    result = vkern.argmax(given[0] @ given[1] + given[2], axis=1)
    np.testing.assert_array_equal(np.asarray(result), np.argmax(a @ b + shifts, 1))


@pytest.mark.parametrize(
    "statement",
    [
        "y += a @ b",
        "y *= abs(y @ b)",
        "y[:] = y.T - a @ b",
        "y[::-1] = 2 * (a @ b) + y",
        "xp.matmul(y * 2, b[:, :8], out=y[:, :8])",
        "y[:] = xp.fft.ifft(xp.fft.fft(y) * 2).real",
        "y[:] = y[xp.arange(39, -1, -1)] + a",
    ],
)
def test_a_write_into_what_the_group_reads(rng, statement):
    given = {name: rng.integers(-9, 9, (40, 40)).astype(np.float32) for name in "aby"}
    names = [{key: xp.array(x) for key, x in given.items()} | {"xp": xp} for xp in (vkern, np)]
    for each in names:
        exec(statement, each)
    np.testing.assert_allclose(np.asarray(names[0]["y"]), names[1]["y"], 0, 1e-4)


@pytest.mark.parametrize(
    "source",
    [
        "abs(p := x @ x), p * bad",
        "max(p := x @ x, axis=1), max(p * bad, axis=1)",
        "x, max(abs(bad @ x), axis=1)",
        "x, (x * bad) @ x[0]",
        "abs(f := fft.fft(x)), f * bad",
        "x, abs(fft.fft(x * bad))",
        "x, fft.ifft(fft.fft(x) * bad)",
    ],
)
def test_a_fault_passes_through_a_hook_to_what_depends_on_it(source):
    x = vkern.asarray(np.ones((64, 64), np.float32))
    bad = x[vkern.asarray(np.arange(1, 65))]
    vkern.Device().flush()
    good, spoilt = hooks.evaluated(source, vars(vkern) | {"x": x, "bad": bad})
    vkern.Device().flush()
    assert np.asarray(good).max() in (1, 64)
    with pytest.raises(IndexError):
        spoilt.tolist()


@pytest.mark.parametrize(
    "source",
    [
        "x[bad] * 2",
        "(x[bad] * 2)[:5]",
        "x[bad][:5] * 2",
        "sum(x[bad] * x)",
        "x[good] + x[bad]",
        "x[good[bad]] + 1",
        "x[astype(bad, uint64) - 2] + 1",
        "take_along_axis(x[None], bad[None], axis=1) + 1",
    ],
)
def test_a_fused_gather_checks_every_index(source):
    x, good = vkern.asarray(np.ones(64, np.float32)), vkern.asarray(np.arange(64))
    names = {"x": x, "good": good, "bad": vkern.asarray(np.arange(1, 65))}
    (result,) = hooks.evaluated(source, vars(vkern) | names)
    beside = x[good] * 3, x + 1
    vkern.Device().flush()
    assert [each.tolist()[-1] for each in beside] == [3, 2]
    with pytest.raises(IndexError, match="length 64"):
        result.tolist()


@pytest.mark.parametrize("dtype", ["int16", "int32", "int64"])
@pytest.mark.parametrize(
    "source",
    [
        "x[i] * 2",
        "sum(x[i])",
        "sum(x[i[len(i) // 2 :]])",
        "sum(table[i], axis=1)",
        "sum(take(table, i, axis=1), axis=0)",
        "x[arange(64 - len(i), 64)] + x[i]",
        "x[astype(astype(i + 128, float32) * 2.0**-140 * 2.0**70 * 2.0**70, int32) - 128]",
    ],
)
def test_a_fused_gather_checks_its_last_index_and_nothing_beyond(rng, source, dtype):
    host = {"x": rng.integers(-9, 9, 64), "table": rng.integers(-9, 9, (64, 64))}
    arrays = {key: vkern.asarray(x, "float32") for key, x in host.items()}
    for count in (1, 2, 7, 61):
        followed = np.append(rng.integers(-64, 64, count), [100] * 8).astype(dtype)
        (wanted,) = hooks.evaluated(source, vars(np) | host | {"i": followed[:count]})
        names = vars(vkern) | arrays | {"i": vkern.asarray(followed)[:count]}
        np.testing.assert_array_equal(hooks.evaluated(source, names)[0], wanted)
        names["i"][-1] = 64
        with pytest.raises(IndexError, match="index 64"):
            hooks.evaluated(source, names)[0].tolist()


@pytest.mark.usefixtures("takes_hooks")
def test_what_a_hook_computes_takes_no_memory(python, poorer):
    source = """
        import numpy, vkern
        device = vkern.Device()
        x, c = (vkern.asarray(numpy.ones((n, 8), "f")) for n in (32768, 512))
        before = device.memory().peak_bytes
        assert not vkern.argmin(1 - x @ c.T, axis=1).any()
        assert device.memory().peak_bytes - before <= 32768 * 512 * 4 / 2
    """
    python(source, **poorer("card"))


def test_a_padded_plan_has_one_dispatch_and_no_scratch_memory():
    plan = fft.describe(fft.rfft, vkern.ones((100, 50), dtype="float32"), 128)
    assert (plan.dispatches, plan.scratch_bytes) == (1, 0)


def test_a_gradient_is_an_epilogue_too(python, poorer, takes_hooks):
    source = """
        import numpy, vkern
        from vkern import nn
        x, w, v = (vkern.asarray(numpy.ones(s, "f")) for s in [(2, 8, 8, 8), (8, 8, 3, 3), (8, 64)])
        with nn.Tape() as tape:
            tape.watch(x)
            y = nn.conv2d(nn.relu(x), w, padding=1)
            loss = vkern.sum(vkern.square(vkern.reshape(y, (128, 8))) @ v)
        tape.gradient(loss, [x])[0].tolist()
    """
    log = python(source, VKERN_LOG="graph", **poorer("card")).stderr
    assert re.search("group.* conv_gradient \\w", log)
    assert re.search("group.* matmul \\w", log)
