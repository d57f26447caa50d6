"""Includes point one way."""

import graphlib
import re

import pytest

from conftest import ROOT

LAYERS = ["base", "os", "core", "spirv", "gpu", "db", "select", "kernels", "graph", "ops", "nn"]
LAYERS += ["formats", "tune", "measure"]


def includes_in(layer):
    """Each source with a header of the project's that it includes, both as includes name them."""
    top = ROOT if layer == "db" else ROOT / "lib"
    return [
        (source.relative_to(top).as_posix(), header)
        for source in sorted((top / layer).rglob("*.[ch]"))
        for header in re.findall(r'^\s*#\s*include "(.+)"', source.read_text(), re.MULTILINE)
    ]


def test_every_folder_is_a_layer():
    folders = {path.relative_to(ROOT / "lib").parts[0] for path in ROOT.glob("lib/**/*.[ch]")}
    assert folders - {"include"} | {"db"} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_includes_only_itself_and_those_below(layer):
    allowed = {"vkern", *LAYERS[: LAYERS.index(layer) + 1]}
    assert [pair for pair in includes_in(layer) if pair[1].split("/")[0] not in allowed] == []


def test_the_folders_of_kernels_form_no_circle():
    # A file that lies beside the folders counts as one of its own.
    needs = {}
    for pair in includes_in("kernels"):
        if pair[1].startswith("kernels/"):
            user, used = (name.split("/")[1].partition(".")[0] for name in pair)
            needs.setdefault(user, set()).update({used} - {user})
    assert needs
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" is included by ".join(error.args[1]))
