"""Keeping and sharing profiles: show, export, import, merge, prune, check, and what is shipped."""

import copy
import itertools
import json
import re

import pytest

from conftest import ROOT
from kernels import axpy_parameters
from presented import skip_under
from support import sql

ADD = "map f32 4096 op=add"
SHIPPED = {"VKERN_SHIPPED": None}
CHANGES = {
    "driver": ["UPDATE devices SET driver = 'an older one'"],
    "shaders": [f"UPDATE {table} SET shader_hash = 'ab'" for table in ("winners", "measurements")],
}
each_change = pytest.mark.parametrize("change", CHANGES)


def make_stale(database, change):
    for statement in CHANGES[change]:
        sql(database, statement)


@pytest.fixture
def vktune(run, database):
    return lambda *arguments, db=database, **options: run(
        "vktune", *arguments, "--db", db, **options
    )


@pytest.fixture
def exported(vktune):
    return json.loads(vktune("export").stdout)


@pytest.fixture
def saved(tmp_path):
    def save(document, name="profile.json"):
        (tmp_path / name).write_text(json.dumps(document))
        return tmp_path / name

    return save


def counts(database):
    return [sql(database, f"SELECT count(*) FROM {t}")[0][0] for t in ("winners", "measurements")]


def benched(run, database, problem, env=None):
    named = ("--db", database, "--problem", problem, "--rows-only", "--json", "-")
    done = run("vkbench", *named, env={"VKERN_LOG": "select", **(env or {})})
    return json.loads(done.stdout)["results"][0], done.stderr


def test_show(vktune, database, gpu):
    config = json.loads(sql(database, "SELECT config FROM winners")[0][0])
    words = " ".join(f"{name}={value}" for name, value in config.items())
    text = vktune("show").stdout
    assert gpu.info().name.decode() in text
    assert re.search(rf"{ADD} +[\d.]+ \w?s +3 +0 +\d{{4}}-\d\d-\d\d +current +{words}\n", text)
    assert "stale" not in text
    assert ADD in vktune("show", "--gpu", "--problem", ADD.upper()).stdout
    assert ADD not in vktune("show", "--kernel", "reduce").stdout
    elsewhere = vktune("show", env={"VKERN_VULKAN_LIBRARY": "libmissing.so"}).stdout
    assert "not on this machine" in elsewhere


@pytest.mark.parametrize("command", ["show", "export", "prune", "check"])
def test_a_missing_database_is_not_created(vktune, tmp_path, command):
    assert "is missing" in vktune(command, db=tmp_path / "none.db", status=1).stderr
    assert not (tmp_path / "none.db").exists()


def test_export_and_import_lose_nothing(vktune, exported, saved, tmp_path):
    (device,) = exported["devices"]
    assert exported["format"] == 1
    assert device["winners"][0]["problem"] == ADD
    assert len(device["measurements"]) == 3
    later = {**device["measurements"][0], "problem": "wavelet c64 8 'é\"; --", "verdict": "melted"}
    later.update(config={"radix": [2, 4]}, seconds=None, error=None)
    stranger = {**copy.deepcopy(device), "name": "\x1b[2J%s", "vendor_id": 1}
    stranger["measurements"].append(later)
    stranger["winners"][0]["config"] = "not JSON"
    exported["devices"].insert(0, stranger)

    copied = tmp_path / "copied.db"
    done = vktune("import", saved(exported), db=copied)
    assert "took 2 of 2 winners and 7 of 7 measurements" in done.stdout
    vktune("export", tmp_path / "again.json", db=copied)
    assert json.loads((tmp_path / "again.json").read_text()) == exported
    assert "took 0 of 2" in vktune("import", "-", db=copied, input=json.dumps(exported)).stdout
    resorted = json.dumps(exported, sort_keys=True)
    assert "0 of 7 measurements" in vktune("import", "-", db=copied, input=resorted).stdout
    assert "\x1b" not in vktune("show", db=copied).stdout
    assert not json.loads(vktune("export", "--winners").stdout)["devices"][0]["measurements"]


def test_contribute_checks_tunes_and_writes_what_can_be_shipped(vktune, exported, saved, tmp_path):
    exported["devices"][0].update(name="another GPU", model_id=7)
    vktune("import", saved(exported))
    problem, path = "reduce f32 5000 op=sum", tmp_path / "mine.json"
    done = vktune("contribute", path, "--problem", problem, "--problem", ADD, "--trials", 3)
    assert "16-bit products use" in done.stderr
    (device,) = json.loads(path.read_text())["devices"]
    assert device["name"] != "another GPU"
    assert {winner["problem"] for winner in device["winners"]} == {problem, ADD}
    assert not device["measurements"]


def test_contribute_refuses_a_bad_file_before_it_tunes(vktune, database):
    before = database.read_bytes()
    assert "needs a file to write" in vktune("contribute", status=2).stderr
    assert "would overwrite it" in vktune("contribute", database, status=1).stderr
    assert database.read_bytes() == before


def test_an_imported_winner_serves(run, vktune, exported, saved, tmp_path):
    config = exported["devices"][0]["winners"][0]["config"] = dict(workgroup=64, vector=2, unroll=8)
    vktune("import", saved(exported), db=tmp_path / "new.db")
    row, _ = benched(run, tmp_path / "new.db", ADD)
    assert (row["source"], row["config"]) == ("user", {**config, "tile": 0})


def spoil_winner(**changes):
    return lambda document: document["devices"][0]["winners"][0].update(changes)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda document: document.update(format=2), "newer than this vkern"),
        (lambda document: document.pop("devices"), "not a profile"),
        (lambda document: document["devices"].append(3), 'devices[1]: "vendor_id" is missing'),
        (spoil_winner(seconds=-1), 'devices[0]: winners[0]: "seconds" must be'),
        (spoil_winner(seconds=None), '"seconds" must be above 0'),
        (spoil_winner(problem=7), '"problem" must be text'),
        (spoil_winner(tuned_at="yesterday"), '"tuned_at" must be a time in ISO 8601'),
        (spoil_winner(config=[1]), '"config" must be an object'),
    ],
)
def test_a_bad_file_is_explained_and_nothing_is_imported(vktune, exported, saved, spoil, cause):
    good = saved(exported, "good.json")
    spoil(exported)
    target = good.with_name("new.db")
    done = vktune("import", good, saved(exported), db=target, status=1)
    assert "profile.json: " in done.stderr
    assert cause in done.stderr
    assert not target.exists()


def test_json_that_is_cut_short(vktune, tmp_path):
    (tmp_path / "cut.json").write_text('{\n"format": 1,\n"devices": [')
    assert "cut.json: line 3" in vktune("import", tmp_path / "cut.json", status=1).stderr


def test_export_does_not_overwrite_a_database(vktune, database):
    before = database.read_bytes()
    assert "is a database" in vktune("export", database, status=1).stderr
    assert database.read_bytes() == before


def test_merging_keeps_the_best_in_any_order(vktune, exported, saved, tmp_path):
    def part(name, workgroup, seconds, wrong=None):
        document = copy.deepcopy(exported)
        device, config = document["devices"][0], {"workgroup": workgroup, "vector": 1, "unroll": 1}
        device["winners"][0].update(config=config, seconds=seconds)
        row = {**device["measurements"][0], "config": config, "seconds": seconds}
        device["measurements"] = [row]
        if wrong:
            bad = {"verdict": "wrong", "seconds": None, "measured_at": "2001"}
            device["measurements"].append({**row, **bad, "config": {**config, "workgroup": wrong}})
        vktune("import", saved(document), db=tmp_path / name)
        return tmp_path / name

    parts = [part("a.db", 64, 2e-6), part("b.db", 128, 3e-6, wrong=256), part("c.db", 256, 1e-6)]
    for i, order in enumerate(itertools.permutations(parts)):
        merged = tmp_path / f"{i}.db"
        vktune("merge", *order, db=merged)
        assert sql(merged, "SELECT seconds FROM winners") == [(2e-6,)]
        assert sql(merged, "SELECT count(*), sum(verdict = 'wrong') FROM measurements") == [(3, 1)]
    assert "took 0 of 3 winners" in vktune("merge", *parts, merged, db=merged).stdout


@pytest.mark.parametrize(
    "spoil",
    [
        spoil_winner(shader_hash="ab", tuned_at="2999", seconds=1e-9),
        spoil_winner(config={"workgroup": 65}, seconds=1e-9),
    ],
    ids=["stale", "invalid"],
)
def test_a_current_winner_is_not_replaced_by_a_useless_one(
    vktune, database, exported, saved, spoil
):
    before = sql(database, "SELECT * FROM winners")
    spoil(exported)
    vktune("import", saved(exported))
    assert sql(database, "SELECT * FROM winners") == before


def test_merging_a_foreign_database_changes_nothing(vktune, database, tmp_path):
    sql(tmp_path / "other.db", "CREATE TABLE recipes (name)")
    before = database.read_bytes()
    assert "another program" in vktune("merge", tmp_path / "other.db", status=1).stderr
    assert database.read_bytes() == before


@pytest.mark.slow
@each_change
def test_stale_rows_are_marked_and_serve_and_seed(run, vktune, database, change):
    odd = '{"workgroup":64,"vector":1,"unroll":8,"tile":0}'
    sql(database, "UPDATE winners SET config = ?", odd)
    make_stale(database, change)
    assert re.search(rf"{ADD} .* stale: {change} ", vktune("show").stdout)
    row, log = benched(run, database, ADD)
    assert (row["source"], row["config"]) == ("user", json.loads(odd))
    assert f"stale: the {change}" in log

    assert "2 new trials" in vktune("--problem", ADD, "--trials", 2).stderr
    assert sql(database, "SELECT config FROM measurements ORDER BY measured_at")[-1] == (odd,)
    assert re.search(rf"{ADD} .* current ", vktune("show").stdout)
    vktune("prune", "--stale")
    assert counts(database) == [1, 2]
    assert "stale" not in vktune("show").stdout
    assert sql(database, "SELECT count(*) FROM devices") == [(1,)]


@each_change
def test_prune_keeps_what_still_serves(vktune, database, change):
    assert "deleted winners: 0, measurements: 0" in vktune("prune").stdout
    make_stale(database, change)
    later = "SELECT device, 'wavelet c64 8', shader_hash, config, seconds, tuned_at FROM winners"
    sql(database, f"INSERT INTO winners {later}")
    assert "winners: 0, measurements: 3" in vktune("prune", "--stale", "--dry-run").stdout
    vktune("prune", "--stale", "--kernel", "reduce")
    assert counts(database) == [2, 3]
    assert "still serve: 1" in vktune("prune", "--stale").stdout
    assert counts(database) == [2, 0]
    vktune("prune", "--stale-winners")
    assert sql(database, "SELECT problem FROM winners") == [("wavelet c64 8",)]


def test_prune_drops_an_invalid_winner_and_on_request_all_measurements(vktune, database):
    sql(database, """UPDATE winners SET config = '{"workgroup": 65}'""")
    assert " invalid " in vktune("show").stdout
    assert "not valid here" in vktune("check", status=1).stdout
    vktune("prune", "--measurements")
    assert counts(database) == [0, 0]


@each_change
def test_check_times_again_and_renews(vktune, database, change):
    make_stale(database, change)
    sql(database, "UPDATE winners SET seconds = 99")
    before = database.read_bytes()
    text = vktune("check", "--dry-run").stdout
    assert re.search(rf"{ADD} +99.0+ s +[\d.]+ [um]s +[\d.]+ [um]s +stale: {change} +right", text)
    assert database.read_bytes() == before
    vktune("check")
    assert re.search(rf"{ADD} +[\d.]+ [um]s .* current ", vktune("show").stdout)


def test_check_deposes_a_winner_that_is_wrong(vktune, template, database):
    axpy = template("axpy", parameters=axpy_parameters(flaws=[0, 3]))
    vktune(*axpy.options, "--trials", 1)
    flawed = '{"workgroup":64,"flaw":3}'
    sql(database, "UPDATE winners SET config = ? WHERE problem LIKE 'user%'", flawed)
    assert "need --template" in vktune("check").stderr
    done = vktune("check", *axpy.options, status=1)
    assert re.search(r"user.axpy f32 4096 .* REJECTED", done.stdout)
    assert "on the ragged problem" in done.stderr
    assert sql(database, "SELECT problem FROM winners") == [(ADD,)]


@each_change
def test_check_notes_a_stale_winner_that_does_not_compile_and_leaves_it_to_its_owner(
    vktune, template, faulty, database, change
):
    axpy = template("axpy", parameters=axpy_parameters([64, 16]))
    vktune(*axpy.options, "--trials", 1)
    refused = '{"workgroup":16,"flaw":0}'
    sql(database, "UPDATE winners SET config = ? WHERE problem LIKE 'user%'", refused)
    make_stale(database, change)
    only = ("--kernel", "user.axpy")
    done = vktune("check", *axpy.options, *only, env=faulty(REFUSAL="16,0"), status=1)
    assert "REJECTED" in done.stdout
    assert sql(database, "SELECT verdict FROM measurements WHERE config = ?", refused) == [
        ("failed",)
    ]
    assert (refused,) in sql(database, "SELECT config FROM winners")
    assert "faulty here" in vktune("check", *axpy.options, *only, env=faulty(REFUSAL="16,0")).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["show", "--budget", 3], "--budget does not go with show"),
        (["--winners"], "--winners does not go with tuning"),
        (["merge"], "needs a file"),
        (["show", "my.db"], "named by --db"),
        (["import", "a.json", "--kernel", "map"], "takes no device, kernel or problem"),
    ],
)
def test_wrong_usage(vktune, arguments, cause):
    assert cause in vktune(*arguments, status=2).stderr


def test_the_library_holds_the_files_that_are_shipped(vktune):
    files = sorted((ROOT / "db" / "profiles").glob("*.json"))
    devices = [device for path in files for device in json.loads(path.read_text())["devices"]]
    assert json.loads(vktune("export", "--shipped").stdout)["devices"] == devices
    assert any("llvmpipe" in device["name"] for device in devices)
    assert not re.search(" (invalid|unknown) ", vktune("show", "--shipped").stdout)


@pytest.fixture
def shipped_problem(run, vk, gpu):
    skip_under("limits")
    if not gpu.is_software and gpu.info().vendor_id != 0x10DE:
        pytest.skip("nothing is shipped for this vendor")
    return "map f32 1048576 op=add"


@pytest.mark.slow
def test_a_shipped_winner_serves_until_the_user_has_one(run, vktune, tmp_path, shipped_problem):
    path = tmp_path / "new.db"
    row, log = benched(run, path, shipped_problem, SHIPPED)
    assert row["source"] == "shipped"
    assert f"(shipped: tuned at {shipped_problem}" in log
    assert benched(run, path, shipped_problem)[0]["source"] == "fallback"

    vktune("--problem", shipped_problem, "--trials", 1, db=path, env=SHIPPED)
    assert row["config"] in [json.loads(c) for (c,) in sql(path, "SELECT config FROM measurements")]
    assert benched(run, path, shipped_problem, SHIPPED)[0]["source"] == "user"


def test_shipped_winners_outlast_a_damaged_database(run, database, shipped_problem):
    database.write_bytes(b"damaged" * 999)
    assert benched(run, database, shipped_problem, SHIPPED)[0]["source"] == "shipped"


@pytest.mark.slow
def test_the_shipped_winners_are_right_on_lavapipe(vktune, vk, gpu, thinned):
    skip_under("limits")
    if not gpu.is_software:
        pytest.skip("takes a GPU minutes; run vktune check --shipped")
    shipped = json.loads((ROOT / "db" / "profiles" / "lavapipe.json").read_text())
    problems = thinned([row["problem"] for row in shipped["devices"][0]["winners"]], 5)
    named = [f"--problem={problem}" for problem in problems]
    rows = vktune("check", "--shipped", *named).stdout.splitlines()[3:]
    assert len(rows) >= len(problems) > 3
    assert all(row.endswith(" right") for row in rows)
