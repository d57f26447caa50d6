"""Shared memory keeps the alignment that loads of fragments need, which a CPU never misses."""

import re

import pytest

from conftest import ROOT

SHADERS = ROOT / "shaders"
UNIT_BYTES = 16
BYTES = {"uvec4": 16, "int": 4, "uint": 4, "float": 4, "narrow": 2}


def with_includes(source):
    text = source.read_text()
    names = re.findall(r'^#include "(.+)"', text, re.MULTILINE)
    found = (SHADERS / "include" / name for name in names)
    return text + "".join(with_includes(each) for each in found if each.exists())


@pytest.mark.parametrize(
    "shader",
    [each for each in sorted(SHADERS.rglob("*.comp")) if "coopMatLoad" in with_includes(each)],
    ids=lambda shader: shader.stem,
)
def test_shared_variables_beside_fragments_are_whole_units(shader):
    """A length that is computed is a multiple of a fragment's side."""
    declared = re.findall(r"^shared (\w+) (\w+)(?:\[(.+)\])?;", with_includes(shader), re.MULTILINE)
    assert declared
    for kind, name, length in declared:
        for count in re.findall(r"(?:^|\? )(\d+)(?:$| :)", length or "1"):
            assert BYTES[kind] * int(count) % UNIT_BYTES == 0, name
