"""Runs the C unit tests, which reach what the public interface hides."""

import re

import pytest

from conftest import ROOT

CASES = [
    (source.stem, name)
    for source in sorted((ROOT / "tests" / "c").glob("test_*.c"))
    for name in re.findall(r"CASE\((\w+)\)", source.read_text())
]


@pytest.mark.parametrize(("program", "case"), CASES)
def test_case(run, tmp_path, program, case):
    assert run(f"tests/c/{program}", case, cwd=tmp_path).stdout == f"passed {case}\n"
