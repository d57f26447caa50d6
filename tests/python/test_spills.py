"""What a driver reports of its pipelines: vkbench inspect, the defaults, and the tuner."""

import json
import re

import pytest

from support import sql

PRODUCT, SUM = "matmul f32 512x512x512", "reduce f32 100000 op=sum"
NOTHING = "^none"


@pytest.fixture
def inspect(run, faulty):
    def results_of(*problems, status=0, **faults):
        named = [word for problem in problems for word in ("--problem", problem)]
        done = run("vkbench", "inspect", *named, "--json", "-", env=faulty(**faults), status=status)
        return json.loads(done.stdout)["results"]

    return results_of


@pytest.fixture
def constants_of(run, faulty):
    def of_the_first_pipeline(problem, **faults):
        env = faulty(SAY_CONSTANTS="1", **faults)
        said = run("vkbench", "inspect", "--problem", problem, env=env).stderr
        # The question about subnormal numbers comes earlier, and has only one.
        return re.search("constants (.*,.*)", said)[1]

    return of_the_first_pipeline


def test_inspect_prints_the_figures_and_runs_nothing(run, faulty, inspect, constants_of):
    product, total = inspect(PRODUCT, SUM, SPILLS=NOTHING, CRASH=constants_of(PRODUCT))
    assert (product["problem"], total["problem"]) == (PRODUCT, SUM)
    assert len(total["pipelines"]) >= 1
    pipeline = product["pipelines"][0]
    assert (pipeline["registers"], pipeline["spills"], pipeline["occupancy"]) == (77, 0, None)
    of = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", pipeline["variant"])}
    assert pipeline["workgroup"] == of["workgroup"]
    assert pipeline["shared_bytes"] >= 4 * of["tile_k"] * (of["tile_m"] + of["tile_n"])
    assert pipeline["compile_seconds"] > 0
    table = run("vkbench", "inspect", "--problem", SUM, env=faulty(SPILLS=".")).stdout
    assert re.search(rf"{SUM} +nest\w* +32 +77 +100 ", table)
    assert "1 of 1 problems spill" in table


def test_inspect_tells_a_lack_from_a_failure(run, poorer, inspect, constants_of):
    arguments = "vkbench", "inspect", "--problem", "matmul f64 8x8x8", "--json", "-"
    (lacking,) = json.loads(run(*arguments, env=poorer("wide-types")).stdout)["results"]
    assert "f64" in lacking["refused"]
    assert not lacking["failed"]
    assert "pipelines" not in lacking
    problem = "fft c64 4x2 ndim=1"
    failing, other = inspect(problem, SUM, REFUSAL=constants_of(problem), status=1)
    assert failing["failed"]
    assert "vkCreateComputePipelines" in failing["refused"]
    assert other["pipelines"]


@pytest.fixture
def groups(python, faulty, tmp_path):
    script = """
        import vkern
        for _ in range(3):
            x = vkern.ones((40, 24), dtype="float32")
            assert float(vkern.exp(x - 1).sum()) == 960
            assert vkern.asnumpy(vkern.tanh(x @ x.T - 24)).max() == 0
        """
    python(script, VKERN_INSPECT=tmp_path / "groups.txt", **faulty(SPILLS=NOTHING))
    return tmp_path / "groups.txt"


def test_a_program_lists_each_of_its_groups_once(run, groups):
    results = json.loads(run("vkbench", "inspect", groups, "--json", "-").stdout)["results"]
    (product,) = (group for group in results if "matmul" in group["problem"])
    (total,) = (group for group in results if "exp" in group["problem"])
    assert product["problem"] == "matmul sub tanh: f32 (40, 40)"
    assert [(each["has_hooks"], each["registers"]) for each in product["pipelines"]] == [(True, 77)]
    assert not any(each["has_hooks"] for each in total["pipelines"])
    assert f"0 of {len(results)} problems spill" in run("vkbench", "inspect", groups).stdout


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda line: "\n", "is empty"),
        (lambda line: f"{line}\n{line[:40]}", "line 2: it is nothing that VKERN_INSPECT"),
        (lambda line: '{"results": []}', "line 1: it is nothing that VKERN_INSPECT writes"),
        (
            lambda line: line + "\n\n" + line.replace('"driver":"', '"driver":"9'),
            "line 3: it is of another device or driver",
        ),
    ],
)
def test_a_list_of_groups_that_is_spoiled_is_refused(run, groups, spoil, cause):
    groups.write_text(spoil(groups.read_text().splitlines()[0]))
    assert cause in run("vkbench", "inspect", groups, status=1).stderr


def test_a_default_that_spills_gives_way_and_is_compiled_once(
    python, faulty, constants_of, tmp_path
):
    spilling = constants_of(PRODUCT, GPUS="A")
    script = """
        import numpy as np, vkern
        a = np.random.default_rng(0).integers(-4, 5, (512, 512)).astype("float32")
        np.testing.assert_array_equal(vkern.asarray(a) @ vkern.asarray(a), a.astype(float) @ a)
        """

    def log_of_a_product(pattern=f"^{spilling}$", **env):
        env |= faulty(GPUS="A", SPILLS=pattern, SAY_CONSTANTS="1")
        return python(script, VKERN_LOG="select", VKERN_CACHE=tmp_path, **env).stderr

    first, second = log_of_a_product(), log_of_a_product()
    assert f"constants {spilling}\n" in first
    assert f"constants {spilling}\n" not in second
    giving_way = r"-> (.*) \(fallback: the choice before it spills"
    assert re.search(giving_way, first)[1] == re.search(giving_way, second)[1]
    assert not re.search(giving_way, log_of_a_product(".", VKERN_REPRODUCIBLE="1"))


def test_where_all_spill_the_first_default_stays(inspect):
    (clean,), (spilling,) = inspect(SUM, SPILLS=NOTHING), inspect(SUM, SPILLS=".")
    assert spilling["pipelines"][0]["variant"] == clean["pipelines"][0]["variant"]
    assert spilling["pipelines"][0]["spills"] == 100


def test_the_tuner_spends_no_trial_on_what_spills(run, faulty, tmp_path):
    database = tmp_path / "profiles.db"
    tuning = "vktune", "--db", database, "--problem", "map f32 65536 op=add", "--trials", 6
    done = run(*tuning, env=faulty(SPILLS="^(64|128|512),"))
    assert "6 new trials" in done.stderr
    rows = sql(database, "SELECT config, verdict, seconds FROM measurements")
    assert {verdict for _, verdict, _ in rows} == {"right", "spills"}
    for config, verdict, seconds in rows:
        spills = json.loads(config)["workgroup"] in (64, 128, 512)
        assert (verdict == "spills") == (seconds is None) == spills
