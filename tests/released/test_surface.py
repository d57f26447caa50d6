"""No name that a release had is lost or changed by accident."""

import shutil

import pytest
from releases import releases
from surface import NEVER_GROWS, as_table, broken, bytes_of, fields_in, lines_of

# Lines of a surface.txt for which CHANGELOG.md has an upgrade step.
GIVEN_UP = set()


@pytest.fixture(scope="module")
def lines(build):
    if not (build / "CMakeCache.txt").exists() or not shutil.which("cc"):
        pytest.skip("needs a whole build tree, and its compiler")
    return lines_of(build)


@pytest.mark.parametrize("release", releases(), ids=lambda folder: folder.name)
def test_nothing_is_removed_or_changed(lines, release):
    pinned = (release / "surface.txt").read_text().splitlines()
    assert broken([line for line in pinned if line not in GIVEN_UP], lines) == []


def test_every_struct_can_grow(lines):
    table = as_table(lines)
    structs = [name.split()[1] for name in table if name.startswith("struct ")]
    assert len(structs) > 25
    for struct in set(structs) - {NEVER_GROWS}:
        fields = fields_in(table, struct)
        assert fields[f"field {struct}.size"].startswith("size_t, bytes 0 "), struct
        # With padding at its end, its size would not tell whether it has a later field.
        assert max(map(bytes_of, fields.values()))[1] == int(table[f"struct {struct}"]), struct


STRUCT = "field s.size: size_t, bytes 0 to 8\nfield s.a: int32_t, bytes 8 to 12\n"
STRUCT += "field s.b: double, bytes 16 to 24\n"


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [
        ("header a.h", "header a.h\nheader b.h", True),
        ("header a.h", "header b.h", False),
        ("function f: int (int)", "function f: int (size_t)", False),
        ("enum e A: 1", "enum e A: 2", False),
        ("limit L: 8", "limit L: 16", True),
        ("limit L: 8", "limit L: 4", False),
        (f"{STRUCT}struct s: 24", f"{STRUCT}field s.c: double, bytes 24 to 32\nstruct s: 32", True),
        (f"{STRUCT}struct s: 24", f"{STRUCT}field s.c: float, bytes 12 to 16\nstruct s: 24", False),
        ("keys k: a b", "keys k: a c b", True),
        ("keys k: a b", "keys k: b a", False),
        ("python f: (x, /, a=1)", "python f: (y, /, a=1, b=2, *, c=3)", True),
        ("python f: (x, a)", "python f: (x, a=1)", True),
        ("python f: (x, a=1)", "python f: (x, a=2)", False),
        ("python f: (x, a=1)", "python f: (x, b=1)", False),
        ("python f: (x, a=1)", "python f: (x, *, a=1)", False),
        ("python f: (a, b)", "python f: (b, a)", False),
        ("python f: (x)", "python f: (x, *, a)", False),
        ("python f: (x, **more)", "python f: (x)", False),
    ],
)
def test_what_counts_as_a_change(old, new, is_kept):
    assert (broken(old.splitlines(), new.splitlines()) == []) == is_kept
