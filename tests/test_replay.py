"""The search, replayed over spaces that are made up here."""

import itertools
import random
import statistics

import pytest

SIZES = [1, 2, 4, 8, 16, 32]


def made_up_space(seed):
    """About 5000 configurations, of which a few are within 5% of the best, and some fail."""
    chance = random.Random(seed)
    sweet = [chance.uniform(0, 5) for _ in range(4)]
    lines = ["a,b,c,d,staged,layout,time_ms"]
    for *ranks, staged, layout in itertools.product(*[range(6)] * 4, (0, 1), ("row", "col")):
        cost = sum(0.15 * abs(rank - best) for rank, best in zip(ranks, sweet, strict=True))
        cost += 0.3 * (staged != (ranks[0] > 2)) + 0.1 * (layout == "row") + chance.gauss(0, 0.02)
        time = "" if sum(ranks) > 16 else f"{2**cost:.4f}"
        lines.append(",".join(map(str, [*(SIZES[r] for r in ranks), staged, layout, time])))
    return "\n".join(lines) + "\n"


@pytest.fixture
def trials(run, tmp_path):
    def replay(text, *options, encoding="utf-8"):
        path = tmp_path / "space.csv"
        path.write_bytes(text.encode(encoding))
        done = run("vktune", "--replay", path, *options, env={"VKERN_VULKAN_LIBRARY": "none.so"})
        return int(done.stdout.splitlines()[-1])

    return replay


@pytest.mark.slow
@pytest.mark.parametrize("space", [1, 2])
def test_the_guided_search_beats_chance_many_times_over(trials, space):
    text = made_up_space(space)
    guided = [trials(text, "--seed", seed) for seed in range(9)]
    blind = [trials(text, "--seed", seed, "--strategy", "exhaustive") for seed in range(9)]
    assert statistics.median(guided) <= 60
    assert statistics.median(blind) > 200
    assert len(set(guided)) > 1
    assert trials(text, "--seed", 0) == guided[0]


@pytest.mark.slow
def test_a_needle_among_equals_and_failures_is_found_at_last(trials):
    rows = [f"{i % 20},{i // 20},{'' if i % 3 else 5}" for i in range(600)]
    rows[333] = "13,16,4.7"
    assert max(trials("\n".join(["x,y,t", *rows]), "--seed", s) for s in range(3)) <= 600


def test_the_goal_is_95_percent_of_the_speed(trials):
    assert {trials("x,t\n1,1\n2,1.052\n", "--seed", seed) for seed in range(8)} == {1}
    assert {trials("x,t\n1,1\n2,1.053\n", "--seed", seed) for seed in range(8)} == {1, 2}


def test_files_as_spreadsheets_save_them(trials):
    text = made_up_space(1)
    rows = [line.split(",") for line in text.splitlines()]
    quoted = "\r\n".join(", ".join(f'"{field}"' for field in row) for row in rows) + "\r\n\r\n"
    time_first = "\n".join(",".join([row[-1], *row[:-1]]) for row in rows)
    expected = trials(text)
    assert trials(quoted, encoding="utf-8-sig") == expected
    assert trials(text.replace(",", ";").replace(".", ",")) == expected
    assert trials(text.replace(",", "\t"), encoding="utf-16") == expected
    assert trials(time_first) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no configuration"),
        ("x,t\n1,\n", "no configuration"),
        ("time\n1\n", "line 1: the header"),
        ("1,2\n3,4\n", "must name the columns"),
        ("x,t\n1,2\n\n1,2,3\n", "line 4: it has 3 fields"),
        ("x,t\n1,soon\n", 'line 2: the time "soon"'),
        ("x,t\n1,0\n", "above 0"),
    ],
)
def test_a_bad_space_is_explained(run, tmp_path, text, cause):
    (tmp_path / "bad.csv").write_text(text)
    assert cause in run("vktune", "--replay", tmp_path / "bad.csv", status=2).stderr
