"""The layer that presents poorer devices holds a program of plain Vulkan to what it tells."""

import os
import re
import subprocess

import pytest

from conftest import ROOT, VALIDATION_LAYER
from presented import LAYER

*CASES, OVERSTEP = re.findall(r"CASE\((\w+)\)", (ROOT / "tests" / "layer" / "probe.c").read_text())


@pytest.fixture
def probe(build, poorer):
    def run_case(case, *layers, **numbers):
        env = {**os.environ, **poorer("all", **numbers), "VK_INSTANCE_LAYERS": ":".join(layers)}
        program = build / "tests" / "layer" / "probe"
        done = subprocess.run([program, case], capture_output=True, text=True, env=env, check=False)
        assert done.returncode == 0, done.stderr
        assert done.stdout.endswith(f"passed {case}\n")
        return done.stdout + done.stderr

    return run_case


@pytest.mark.parametrize("case", CASES)
def test_case(probe, case):
    said = probe(case, LAYER, HEAP_MIB=256, WATCHDOG_SECONDS=0.05)
    assert ("The poor device refuses" in said) == case.endswith("refused")
    assert ("The watchdog bites" in said) == case.endswith("loses_the_device")


def test_validation_judges_by_the_poorer_limits(probe, request):
    if request.config.getoption("--no-validation"):
        pytest.skip("validation is off")
    assert "VUID-RuntimeSpirv-x-06429" in probe(OVERSTEP, VALIDATION_LAYER, LAYER)
