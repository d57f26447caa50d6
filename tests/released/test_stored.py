"""What each release stored opens whole and serves, and its program still runs."""

import json
import pickle
import re
import shutil
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pytest
from releases import ANSWERS, BRIEFLY, TEMPLATE, releases

from support import sql


@pytest.fixture(params=releases(), ids=lambda folder: folder.name)
def release(request, tmp_path, monkeypatch):
    """Works in a copy of the release's stored files."""
    monkeypatch.chdir(shutil.copytree(request.param / "stored", tmp_path / "stored"))
    return request.param


def read(path):
    with open(path, encoding="utf-8") as file:
        return json.load(file)


def rows_of(path, table):
    with closing(sqlite3.connect(path)) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(f"SELECT * FROM {table}")]


def assert_holds(new, old, where="the document"):
    """All that `old` has, with its value. Objects may have gained fields."""
    if isinstance(old, dict):
        for name, value in old.items():
            assert name in new, f"{where} has lost {name}"
            assert_holds(new[name], value, f"{where}.{name}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for place, pair in enumerate(zip(new, old, strict=True)):
            assert_holds(*pair, f"{where}[{place}]")
    else:
        # cJSON prints 15 digits if those come within a rounding of the number.
        assert new == (pytest.approx(old, rel=1e-15, abs=0) if type(old) is float else old), where


def profile_rows(profile):
    """Each row of an export with its device, under its key."""
    return {
        f"{device['driver']} {table} {row['problem']} {sorted(row['config'].items())}": {
            **{name: device[name] for name in device.keys() - {"winners", "measurements"}},
            **row,
        }
        for device in profile["devices"]
        for table in ("winners", "measurements")
        for row in device[table]
    }


def exported(run, database):
    return profile_rows(json.loads(run("vktune", "export", "--db", database).stdout))


def test_the_database_opens_whole_and_stays_as_it_was(run, release):
    stored = profile_rows(read("profile.json"))
    assert len(stored) == len(
        rows_of("profiles.db", "winners") + rows_of("profiles.db", "measurements")
    )
    verdicts = {row.get("verdict", "right") for row in stored.values()}
    assert verdicts == {"right", "wrong", "failed", "crashed", "hung", "lost", "stopped"}
    found = exported(run, "profiles.db")
    assert found.keys() == stored.keys()
    assert_holds(found, stored)
    with open("profiles.db", "rb") as file:
        assert file.read() == (release / "stored" / "profiles.db").read_bytes()


@pytest.mark.parametrize("command", [("import", "profile.json"), ("merge", "profiles.db")])
def test_a_new_database_takes_every_row(run, release, command):
    run("vktune", *command, "--db", "new.db")
    assert_holds(exported(run, "new.db"), profile_rows(read("profile.json")))


def states_of_winners(run):
    listing = run("vktune", "show", "--db", "profiles.db", *TEMPLATE).stdout
    return re.findall(r"^(.*?)  .*  \d{4}-\d\d-\d\d  (\w+)", listing, re.MULTILINE)


def test_every_winner_is_understood(run, release):
    states = states_of_winners(run)
    assert len(states) == len(rows_of("profiles.db", "winners"))
    assert [pair for pair in states if pair[1] not in ("current", "stale")] == []


@pytest.fixture
def adopted(release, database):
    """The winners of the stored database's first device, which becomes the one under test."""
    (own,) = rows_of(database, "devices")
    columns = [name for name in rows_of("profiles.db", "devices")[0] if name != "id"]
    for table in ("winners", "measurements"):
        sql("profiles.db", f"DELETE FROM {table} WHERE device != 1")
    sql("profiles.db", "DELETE FROM devices WHERE id != 1")
    for name in columns:
        sql("profiles.db", f"UPDATE devices SET {name} = ?", own[name])
    return {row["problem"]: json.loads(row["config"]) for row in rows_of("profiles.db", "winners")}


def fields_of(value, path=""):
    """The path and the type of each. Parameters and ceilings differ from device to device."""
    if isinstance(value, list):
        return set().union(*(fields_of(item, f"{path}[]") for item in value))
    if isinstance(value, dict):
        is_open = path.endswith((".config", ".ceilings"))
        inner = (
            fields_of(item, f"{path}.{'*' if is_open else name}") for name, item in value.items()
        )
        return {f"{path}: dict"}.union(*inner)
    return {f"{path}: {'float' if type(value) is int else type(value).__name__}"}


@pytest.mark.slow
def test_its_winners_are_selected(run, adopted):
    # A device that is poorer than the one they won on cannot run them all.
    valid = {problem for problem, state in states_of_winners(run) if state != "invalid"}
    options = ("--workload", "workload.txt", *TEMPLATE, "--db", "profiles.db", *BRIEFLY)
    done = run("vkbench", *options, "--rows-only", "--label", "now", "--json", "-")
    results = json.loads(done.stdout)
    served = {row["problem"]: row for row in results["results"] if row["source"] == "user"}
    assert valid
    assert_holds(served, {problem: {"config": adopted[problem]} for problem in valid})

    # The first takes a full run, and the second measurements under today's shaders.
    absent = (".host_add", ".results[].variant_seconds")
    lost = fields_of(read("tuned.json")) - fields_of(results)
    assert [field for field in lost if not field.startswith(absent)] == []


@pytest.mark.parametrize("headers", ["frozen", pytest.param("current", marks=pytest.mark.slow)])
def test_its_program_runs_and_tunes_into_its_database(run, release, adopted, headers):
    before = exported(run, "profiles.db")
    done = run(f"tests/released/{headers}_{release.name}", env={"VKERN_LOG": "select"})
    assert done.stdout.startswith("all is right")
    assert "user.row_sums f32 2x3 -> " in done.stderr
    after = exported(run, "profiles.db")
    assert len(after) > len(before)
    assert_holds(after, before)


def answer(run, *arguments):
    return json.loads(run("vkbench", *arguments, "--json", "-").stdout)


@pytest.mark.parametrize("name", ["untuned.json", "tuned.json", "accuracy.json"])
def test_a_result_opens_whole(run, release, name):
    assert_holds(answer(run, "show", name), read(name))


def test_saved_runs_open_whole_and_take_another(run, release):
    saved = rows_of("runs.db", "runs")
    run("vkbench", "show", "untuned.json", "--label", "later", "--save", "--runs", "runs.db")
    assert len(saved) == 2
    assert_holds(rows_of("runs.db", "runs")[:-1], saved)
    for row in saved:
        shown = answer(run, "show", f"run:{row['id']}", "--runs", "runs.db")
        assert_holds(shown, json.loads(row["document"]))


@pytest.mark.parametrize("name", ["compare.json", "runs.json", "problems.json"])
def test_stored_files_give_the_same_answers(run, release, name):
    assert_holds(answer(run, *ANSWERS[name]), read(name))


@pytest.mark.parametrize("name", ["accuracy.json", "devices.json"])
def test_a_measurement_has_the_same_fields(run, release, name):
    assert fields_of(read(name)) - fields_of(answer(run, *ANSWERS[name])) == set()


def test_a_space_replays(run, release):
    assert 1 <= int(run("vktune", "--replay", "space.csv").stdout.split()[-1]) <= 4


@pytest.fixture
def vkern(build):
    sys.path.insert(0, str(build / "python"))
    import vkern

    return vkern


def tensors_of(path):
    """Read without vkern."""
    with open(path, "rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data = file.read()
    header.pop("__metadata__", None)
    return {
        name: (t["dtype"], t["shape"], data[slice(*t["data_offsets"])])
        for name, t in header.items()
    }


def assert_counts_up(vkern, arrays):
    assert len(arrays) >= 9
    for name, array in arrays.items():
        assert array.dtype == vkern.dtype(name)
        expected = np.arange(6).reshape(2, 3)
        np.testing.assert_array_equal(array, expected > 0 if name == "bool" else expected)


def test_weights_open_whole(vkern, release):
    nn = vkern.nn
    assert_counts_up(vkern, nn.load("types.safetensors"))
    net = nn.Sequence(nn.Dense(3, 2), nn.BatchNorm(2))
    for owner, path in ((net, "net.safetensors"), (nn.Adam(net), "adam.safetensors")):
        owner.load(path)
        owner.save("again.safetensors")
        assert tensors_of("again.safetensors").items() >= tensors_of(path).items()


def test_pickles_open_whole(vkern, release):
    with open("objects.pickle", "rb") as file:
        kept = pickle.load(file)
    assert_counts_up(vkern, kept["arrays"])
    assert kept["dtype"] is vkern.bfloat16
    assert [generator.bits(5).tolist() for generator in kept["generators"]] == kept["next bits"]
