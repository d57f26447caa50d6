"""The precision of a whole device. test_nn_variants.py forces the kernels that split."""

import numpy as np
import pytest
import scipy.special

import vkern
from vkern import nn

from . import networks, splitting
from .networks import assert_close, drawn

SCRIPT = """
    import vkern
    from vkern import nn
    x, w = vkern.ones((1, 4, 40, 8), dtype="float32"), vkern.ones((4, 4, 1, 1), dtype="float32")
    with nn.Tape() as tape:
        tape.watch(x, w)
        y = nn.conv2d(x, w) @ x[0, 0, :8]
    vkern.Device().precision, first = "full", vkern.Device().precision
    full = nn.relu(x[0, 0, :3] @ x[0, 0, :8])
    vkern.Device().precision = first
    results = y, full, nn.attention(x, x, x), *tape.gradient(y, [x, w])
    print(vkern.Device().precision, *(each.max() for each in results))
"""


def test_the_setting_reaches_products_convolutions_attention_and_gradients(python, run, tmp_path):
    recorded = tmp_path / "problems.txt"
    printed = python(SCRIPT, VKERN_PRECISION="split", VKERN_RECORD=str(recorded)).stdout.split()
    assert printed[0] == "split"
    np.testing.assert_allclose(np.array(printed[1:], float), [32, 8, 1, 672, 2560], rtol=1e-6)
    problems = recorded.read_text().splitlines()
    products = [each for each in problems if each.split()[0] in ("matmul", "conv", "attention")]
    full = [each for each in products if "precision=split" not in each]
    variants = run("tests/c/list_variants", "valid", "matmul f16 64x64x64").stdout
    has_matrix_units = '"algorithm":2' in "".join(variants.split())
    assert len(products) >= 6
    assert len(full) == (1 if has_matrix_units else len(products))
    assert any(each.startswith("matmul f32 3x8x8") for each in full)


def test_other_types_ignore_it(rng):
    (a, host), whole = drawn(rng, (5, 5), "float16"), vkern.eye(3, dtype="int32")
    with splitting.split():
        assert_close(a @ a, host @ host, "float16")
        assert (whole @ whole == whole).all()
    assert vkern.Device().precision == "full"


def test_default_variants(rng):
    splitting.check_dense(rng, 300, 200, 520)
    splitting.check_attention(rng, (1, 2, 70, 200, 32))
    with splitting.split():
        splitting.check_conv(rng, (2, 32, 14, 14), 48, (3, 3), padding=(1, 1, 1, 1))


def test_a_taped_gelu_keeps_its_argument(rng):
    (x, host), (w, host_w) = drawn(rng, (3, 256)), drawn(rng, (5, 256))
    with nn.Tape():
        y = nn.dense(x, w, activation="gelu")
    sums = host @ host_w.T
    assert_close(y, sums * scipy.special.ndtr(sums), ulps=64)
    networks.assert_gradients(lambda x, w: nn.dense(x, w, activation="gelu"), host, host_w, most=4)


def test_other_names_are_refused(python):
    with pytest.raises(ValueError, match="precision is 'half', and must be 'full' or 'split'"):
        vkern.Device().precision = "half"
    script = """
        import vkern
        try:
            vkern.Device()
        except ValueError as error:
            print(error)
    """
    assert 'VKERN_PRECISION is "tf32"' in python(script, VKERN_PRECISION="tf32").stdout
