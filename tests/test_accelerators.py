"""The check that decides whether a device of no known make uses its matrix units."""

import json
import re

import pytest

pytestmark = pytest.mark.matrix_units

PRODUCT = "matmul f16 200x264x136"


@pytest.fixture
def stranger(run, poorer, tmp_path):
    env = poorer("stranger") | {"XDG_DATA_HOME": tmp_path, "VKERN_LOG": "select"}
    if "will check" not in run("vktune", "--list", env=env).stdout:
        pytest.skip("the device or the build has no matrix units")
    return lambda *command, **more: run(*command, env=env | more)


@pytest.fixture
def verdicts(tmp_path):
    return lambda: list(tmp_path.glob("vkern/checks/*.json"))


def algorithm_for(stranger, **env):
    """The product is also held against its reference."""
    log = stranger("vkbench", "accuracy", "--problem", PRODUCT, **env).stderr
    return int(re.findall(rf"{PRODUCT} -> algorithm=(\d)", log)[-1])


def test_a_stranger_hides_maker_model_and_driver(stranger):
    told = stranger("vkbench", "inspect", "--problem", "map f32 8 op=add", "--json", "-").stdout
    device = json.loads(told)["device"]
    assert (device["name"], device["vendor_id"], device["model_id"]) == ("Stranger", 0xFFFE, 1)
    assert device["driver"].startswith("stranger")


def test_only_a_16_bit_product_starts_the_check(stranger, verdicts):
    stranger("vkbench", "accuracy", "--problem", "matmul f32 64x64x64")
    told = stranger("vkbench", "inspect", "--problem", PRODUCT, "--json", "-").stdout
    assert not verdicts()
    conditions = {each["condition"] for each in json.loads(told)["results"][0]["pipelines"]}
    assert conditions == {"if the check passes", "if the check fails"}


def test_the_stored_verdict_decides_every_later_run(stranger, verdicts, gpu):
    uses_them = algorithm_for(stranger) >= 2
    (path,) = verdicts()
    verdict = json.loads(path.read_text())
    assert uses_them == (verdict["matrix_f16"] > 0)
    assert uses_them or gpu.is_software
    for speed in (0, 6):
        path.write_text(text := json.dumps(verdict | {"matrix_f16": speed}))
        assert (algorithm_for(stranger) >= 2) == (speed > 0)
        assert ("use matrix units for f16" in stranger("vktune", "--list").stdout) == (speed > 0)
        assert path.read_text() == text
    assert algorithm_for(stranger, VKERN_REPRODUCIBLE="1") < 2
    path.write_text(json.dumps(verdict | {"matrix_f16": -1}))
    algorithm_for(stranger)
    assert json.loads(path.read_text())["matrix_f16"] >= 0


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_a_strangers_units_take_every_epilogue(stranger, verdicts, dtype):
    algorithm_for(stranger)
    (path,) = verdicts()
    path.write_text(json.dumps(json.loads(path.read_text()) | {"matrix_f16": 6, "matrix_bf16": 6}))
    problem = f"matmul {dtype} 38x36x20 accumulate=yes bias=n activation=gelu"
    stranger("vkbench", "accuracy", "--problem", problem)


def test_units_that_give_wrong_results_stay_unused(run, stranger, verdicts, faulty):
    with pytest.raises(AssertionError, match="wrong"):
        algorithm_for(stranger, **faulty(IDLE="1"))
    (path,) = verdicts()
    verdict = json.loads(path.read_text())
    assert verdict["matrix_f16"] == verdict["matrix_bf16"] == verdict["dot_f16"] == 0
