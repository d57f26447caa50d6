"""The pool family: its problems, and every variant through the public calls."""

import json
from pathlib import Path

import pytest

from variants import listed

from .twins import TESTS_ALL

pytestmark = pytest.mark.arrays

GEOMETRY = "window=3,2 stride=2,1 pad=1,0,2,1 dilation=1,2"
MODES = [
    f"pool f32 5x7x23x13 op={op} {GEOMETRY}{rest}"
    for op, rest in [
        ("max", ""),
        ("argmax", ""),
        ("average", " count_padding=yes"),
        ("max", " gradient=yes"),
        ("average", " gradient=yes"),
    ]
]

SCRIPT = """
    import json, os, sys
    sys.path.append(os.environ["TESTS"])
    import numpy as np
    import vkern
    from vkern import nn
    from python.networks import assert_close, drawn, windows
    from support import set_winners

    geometry = {"stride": (2, 1), "padding": (1, 0, 2, 1), "dilation": (1, 2)}

    def taps_of(values, fill):
        taps = windows(values, (3, 2), *geometry.values(), fill)
        return taps.reshape(*taps.shape[:4], -1)

    def gradient(function, x, seed):
        with nn.Tape() as tape:
            tape.watch(x)
            y = function(x, (3, 2), **geometry)
        return tape.gradient(y, [x], seed)[0]

    def check(problem, rng):
        x, host = drawn(rng, (5, 7, 23, 13))
        taps, places = taps_of(host, np.nan), taps_of(np.arange(host.size).reshape(host.shape), -1)
        largest = np.take_along_axis(places, np.nanargmax(taps, -1, keepdims=True), -1)[..., 0]
        if "gradient" in problem:
            seed, parts = drawn(rng, largest.shape)
            is_max, inside = "op=max" in problem, places >= 0
            shares = places == largest[..., None] if is_max else inside / inside.sum(-1)[..., None]
            sums = np.bincount(places[inside], (parts[..., None] * shares)[inside], host.size)
            found = gradient(nn.max_pool if is_max else nn.average_pool, x, seed)
            assert_close(found, sums.reshape(host.shape))
        elif "op=average" in problem:
            found = nn.average_pool(x, (3, 2), count_padding=True, **geometry)
            assert_close(found, np.nan_to_num(taps).mean(-1))
        elif "op=max" in problem:
            np.testing.assert_array_equal(nn.max_pool(x, (3, 2), **geometry), host.flat[largest])
        else:
            found = nn.argmax_pool(x, (3, 2), **geometry)
            np.testing.assert_array_equal(found, largest % (23 * 13))

    # New data for each, so that no result is one that the last variant left in the memory.
    for number, (problem, variant) in enumerate(json.loads(os.environ["CASES"])):
        set_winners(os.environ["VKERN_DB"], {problem: variant})
        vkern.Device().reload_profile()
        check(problem, np.random.default_rng(number))
"""


@pytest.mark.slow
def test_every_variant(run, python, database):
    """A quick run gives each variant one of the modes, in turn."""
    variants = listed(run, "valid", MODES[0])
    cases = [
        (problem, variant)
        for number, variant in enumerate(variants)
        for problem in (MODES if TESTS_ALL else [MODES[number % len(MODES)]])
    ]
    settings = {"CASES": json.dumps(cases), "VKERN_DB": str(database), "VKERN_LOG": "select"}
    log = python(SCRIPT, TESTS=str(Path(__file__).parents[1]), **settings).stderr
    assert len(variants) >= 24
    for problem, variant in cases:
        words = " ".join(f"{name}={value}" for name, value in variant.items())
        assert f"{problem} -> {words} (user" in log


@pytest.mark.slow
def test_the_reference_agrees_with_the_kernel(run):
    """Each problem brings its ragged ones, which have one axis and three."""
    problems = [*MODES, "pool f32 2x3x4 op=max window=2 pad=3"]
    named = [f"--problem={problem}" for problem in problems]
    checks = json.loads(run("vkbench", "accuracy", *named, "--json", "-").stdout)["accuracy"]
    assert [(check["problem"], check["passed"]) for check in checks] == [
        (p, True) for p in problems
    ]


def test_what_a_program_runs_can_be_tuned(run, python, tmp_path):
    workload, database = tmp_path / "app.txt", tmp_path / "tuned.db"
    program = """
        import vkern
        for images in (0, 2):
            vkern.nn.max_pool(vkern.zeros((images, 3, 8, 8), "float16"), 2, stride=2).tolist()
    """
    python(program, VKERN_RECORD=str(workload))
    run("vktune", "--db", database, "--workload", workload, "--kernel", "pool", "--trials", 2)
    log = python(program, VKERN_DB=str(database), VKERN_LOG="select").stderr
    (line,) = (line for line in log.splitlines() if "pool" in line.split())
    assert line.startswith("vkern: pool f")
    assert " 2x3x8x8 op=max window=2 stride=2 -> " in line
    assert "(user" in line


def printed_problems(run, *arguments):
    listing = json.loads(run("vkbench", "--dry-run", "--json", "-", *arguments).stdout)
    return [row["problem"] for row in listing["problems"]]


def test_it_is_tuned_only_when_it_is_named(run):
    assert not [text for text in printed_problems(run) if text.startswith("pool")]
    assert {text.split()[0] for text in printed_problems(run, "--kernel", "pool")} == {"pool"}


def test_a_key_has_a_number_for_each_axis(run):
    spelled = {
        "pool f32 1x1x9 pad=0,1 window=2": "pool f32 1x1x9 op=max window=2 pad=0,1",
        "pool f32 1x1x9x9 window=3,3 pad=1,1,1,1": "pool f32 1x1x9x9 op=max window=3 pad=1",
        "pool f32 1x1x9x9x9 stride=1,1,2 dilation=1": "pool f32 1x1x9x9x9 op=max stride=1,1,2",
    }
    named = [f"--problem={text}" for text in spelled]
    assert printed_problems(run, *named) == list(spelled.values())


@pytest.mark.parametrize(
    ("problem", "cause"),
    [
        ("i32 1x1x4", "real floating"),
        ("f32 4x4 window=2", "NxC and then 1 to 3 axes"),
        ("f32 1x1x4x4x4x4 pad=1", "NxC and then 1 to 3 axes"),
        ("f32 1x1x4x4 window=2,2,2", "or 2 joined by commas"),
        ("f32 1x1x4 stride=0", "must be at least 1"),
        ("f32 1x1x4 pad=-1", "cannot be negative"),
        ("f32 1x1x4x4 window=2,5", "does not fit axis 3"),
        ("f32 1x1x4 pad=2147483647", "past the limit"),
        ("f32 1x1x4x4 pad=100000", "past the limit"),
        ("f32 1x1x4x4 window=50000 stride=50000 pad=50000", "a window holds less than"),
        ("f32 1x1x4 op=argmax gradient=yes", "has no gradient"),
        ("f32 1x1x4 count_padding=yes", "only op=average"),
    ],
)
def test_bad_problems(run, problem, cause):
    assert cause in run("vkbench", "--dry-run", "--problem", f"pool {problem}", status=2).stderr
