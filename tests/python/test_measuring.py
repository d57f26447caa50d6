"""Measuring a device and ranking all, from Python."""

import pytest

import vkern

pytestmark = pytest.mark.arrays


def test_each_measure_counts_its_own_work():
    brief = {"max_seconds": 0, "quick": True}
    fft = vkern.measure_fft((4, 6, 8), (0, -1), **brief)
    assert fft.gflops * fft.seconds * 1e9 == pytest.approx(5 * 192 * 5)
    add = vkern.measure("map f32 100 op=add", device=vkern.Device(), cache="warm", **brief)
    assert (add.samples, add.gbytes_per_s * add.seconds * 1e9) == (3, pytest.approx(1200))
    copy, product = vkern.measure_bandwidth(**brief), vkern.measure_matmul(**brief)
    assert copy.gflops == 0 < copy.gbytes_per_s
    assert round(product.gflops / product.gbytes_per_s * 6) in (256, 2048)
    peak, upload = (vkern.measure_ceiling(name, **brief) for name in ("f32", "upload"))
    assert peak.gbytes_per_s == upload.gflops == 0 < min(peak.gflops, upload.gbytes_per_s)


def test_ranking_and_listing():
    device = vkern.Device()
    (ranked,) = vkern.rank_devices(gpu=device.index, fft_shape=64, max_seconds=0)
    assert ranked.samples == 3
    assert (ranked.name, ranked.info) == (device.name, device.info)
    assert ranked.gflops * ranked.seconds * 1e9 == pytest.approx(5 * 64 * 6)
    listed = vkern.rank_devices(None, gpu=["no such", device.name.upper()])
    assert listed[0].seconds == 0
    assert vkern.rank_devices(fft_shape=None, gpu=device.name) == listed
    with pytest.warns(RuntimeWarning, match="memory"):
        assert vkern.rank_devices("matmul", min_mem=float("inf")) == []


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: vkern.rank_devices("price"), "'bandwidth'"),
        (lambda: vkern.rank_devices(min_mem=-1), "min_mem"),
        (lambda: vkern.rank_devices(fft_axes=3), "axis 3"),
        (lambda: vkern.measure("matmul f32 8x8"), "MxNxK"),
        (lambda: vkern.measure_ceiling("f8"), "'matrix_f16'"),
        (lambda: vkern.measure_fft(cache="hot"), "'cold'"),
        (lambda: vkern.measure_fft(max_noise=2), "max_noise"),
        (lambda: vkern.measure_fft(max_seconds=-1), "negative"),
    ],
)
def test_bad_arguments(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_a_device_that_fails_is_skipped_with_a_warning(python, faulty, poorer):
    python(
        """
        import pytest, vkern
        with pytest.warns(RuntimeWarning, match="is skipped: fft c64 8 .* is wrong"):
            assert vkern.rank_devices(fft_shape=8) == []
        with pytest.raises(RuntimeError, match="the kernel is wrong"):
            vkern.measure_ceiling("f32")
        with pytest.raises(TypeError, match="shaderFloat64"):
            vkern.measure_ceiling("f64")
        """,
        **faulty(IDLE="1", PACE="1"),
        **poorer("wide-types"),
    )


@pytest.mark.parametrize(("drift", "is_steady"), [("0", True), ("1", False)])
def test_a_clock_that_sags_is_flagged(python, faulty, drift, is_steady):
    """By the pretended timestamps, each sample is slower than the last, or none is."""
    python(
        f"""
        import vkern
        found = vkern.measure_ceiling("dispatch", quick=True)
        assert found.is_steady is found.has_steady_clock is {is_steady}, found
        """,
        **faulty(GPUS="A", PACE="1", DRIFT=drift),
    )
