"""Modules go through SPIRV-Cross to Metal, as under MoltenVK. scripts/second-opinion runs these."""

import os
import shlex
import subprocess

import numpy as np
import pytest

from conftest import ROOT

SPIRV_CROSS = shlex.split(os.environ.get("SPIRV_CROSS", ""))
pytestmark = pytest.mark.skipif(not SPIRV_CROSS, reason="needs $SPIRV_CROSS")

# Metal has no f64, and MoltenVK no matrix units.
FLOAT_64, COOPERATIVE_MATRIX = 10, 6022


def capabilities_of(words):
    pairs = words[5:].tolist()
    end = next(at for at in range(0, len(pairs), 2) if pairs[at] != 2 << 16 | 17)
    return set(pairs[1:end:2])


def in_metal(path):
    command = [*SPIRV_CROSS, "--msl", "--msl-version", "30000", path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{path.name}: {done.stderr}"
    assert "kernel void main0(" in done.stdout
    return done.stdout


def test_every_template_translates(build, tmp_path):
    translated = set()
    for listing in (build / "shaders").glob("*.inc"):
        words = np.uint32([int(word, 16) for word in listing.read_text().replace(",", " ").split()])
        if not capabilities_of(words) & {FLOAT_64, COOPERATIVE_MATRIX}:
            words.tofile(path := tmp_path / f"{listing.stem}.spv")
            in_metal(path)
            translated.add(listing.stem)
    for source in (ROOT / "shaders").glob("*/*.comp"):
        needs_matrix_units = "// Builds: f16" in source.read_text()
        assert needs_matrix_units or any(name.startswith(source.stem) for name in translated)


def test_each_familys_pipelines_translate_with_no_constant_left(run, poorer, tmp_path):
    env = {**poorer("moltenvk,subgroups", MODULES=tmp_path), "VKERN_REPRODUCIBLE": 1}
    run("vkbench", "accuracy", "--workload", ROOT / "tests" / "families.txt", env=env)
    modules = list(tmp_path.iterdir())
    assert len(modules) > 20
    for path in modules:
        assert "function_constant" not in in_metal(path)
