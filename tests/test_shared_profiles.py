"""One database for many hosts and builds: none loses another's rows, and merging has no order."""

import itertools
import json

import pytest

from kernels import axpy_parameters
from support import sql

ADD = "map f32 4096 op=add"
EARLY, LATE = "2026-01-31T12:00:00+05:30", "2026-01-31T08:00:00Z"


@pytest.fixture
def vktune(run, database):
    return lambda *arguments, db=database, **options: run(
        "vktune", *arguments, "--db", db, **options
    )


def rows_of(database):
    tables = ("devices", "measurements", "winners", "contenders")
    return [sql(database, f"SELECT * FROM {table}") for table in tables]


def hand_over(database, owner):
    """Makes all rows another host's, or another build's."""
    if owner == "driver":
        sql(database, "UPDATE devices SET driver = 'another one'")
    if owner == "model":
        sql(database, "UPDATE devices SET model_id = model_id + 1")
    for table in ("winners", "measurements") if owner != "driver" else ():
        sql(database, f"UPDATE {table} SET shader_hash = 'ab'")


@pytest.mark.parametrize("owner", ["driver", "shaders", "model"])
def test_tuning_checking_and_pruning_keep_the_rows_of_others(vktune, database, owner):
    def exported():
        devices = json.loads(vktune("export").stdout)["devices"]
        return [row for device in devices for row in device["winners"] + device["measurements"]]

    faulty = "SELECT device, problem, shader_hash, '{}', 'wrong', NULL, NULL, tuned_at FROM winners"
    sql(database, f"INSERT INTO measurements {faulty}")
    hand_over(database, owner)
    before = exported()
    for command in (["check"], ["--problem", ADD, "--trials=2", "--fresh"], ["prune"]):
        vktune(*command)
        after = exported()
        assert [row for row in before if row not in after] == []
    vktune("prune", "--stale", "--stale-winners")
    assert [row for row in exported() if row in before] == []


@pytest.mark.parametrize("owner", ["driver", "shaders"])
def test_a_variant_that_is_wrong_here_stays_the_winner_of_others(vktune, template, database, owner):
    axpy = template("axpy", parameters=axpy_parameters(flaws=[0, 1]))
    vktune(*axpy.options, "--trials=1")
    flawed = '{"workgroup":64,"flaw":1}'
    sql(database, "UPDATE winners SET config = ? WHERE problem LIKE 'user%'", flawed)
    hand_over(database, owner)
    assert "REJECTED" in vktune("check", *axpy.options, status=1).stdout
    assert "faulty here" in vktune("check", *axpy.options).stdout
    assert (flawed,) in sql(database, "SELECT config FROM winners")


def test_a_wrong_verdict_stays_until_a_fresh_run_finds_the_variant_right(
    vktune, template, database
):
    def wrong_flaws():
        rows = sql(database, "SELECT config FROM measurements WHERE verdict = 'wrong'")
        return sorted(json.loads(config)["flaw"] for (config,) in rows)

    # Flaw 3 shows only on ragged problems.
    axpy = template("axpy", parameters=axpy_parameters(flaws=[0, 1, 3]))
    vktune(*axpy.options)
    sql(database, "UPDATE measurements SET verdict = 'wrong' WHERE problem LIKE 'user%'")
    vktune("check", *axpy.options)
    assert wrong_flaws() == [0, 1, 3]
    vktune(*axpy.options, "--fresh", "--trials=1")
    assert wrong_flaws() == [1, 3]
    vktune(*axpy.options, "--fresh")
    assert wrong_flaws() == [1, 3]


def config(workgroup):
    return {"workgroup": workgroup, "vector": 1, "unroll": 1, "tile": 0}


def winner(workgroup, seconds, at=LATE, **others):
    return {"config": config(workgroup), "seconds": seconds, "tuned_at": at, **others}


def trial(workgroup, verdict, at=LATE, **others):
    return {"config": config(workgroup), "verdict": verdict, "measured_at": at, **others}


# Rows that come in a file each; the winner that must result; and the verdicts.
MERGES = {
    "an invalid winner": ([winner(65, 1e-9), winner(64, 1e-6)], 64, []),
    "one that is invalid by limits that come later": (
        [winner(65, 1e-9, limits={}), winner(64, 1e-6, limits={}), trial(32, "hung")],
        64,
        ["hung"],
    ),
    "a winner that is not understood": ([winner(64, 1e-6), winner(1, 1e-9, config="?")], 64, []),
    "a fault of the fastest": (
        [winner(64, 1e-6), winner(128, 2e-6), trial(64, "crashed")],
        128,
        ["crashed"],
    ),
    "the fastest is wrong elsewhere": (
        [winner(64, 1e-6), winner(128, 2e-6), trial(64, "wrong", problem="map f32 9 op=add")],
        128,
        ["wrong"],
    ),
    "a crash that a later trial outweighs": (
        [winner(64, 1e-6), trial(64, "crashed", EARLY), trial(64, "right", seconds=1e-6)],
        64,
        ["right"],
    ),
    "trials at one time": (
        [trial(64, "right", seconds=1e-6), trial(64, "right", seconds=2e-6), trial(64, "hung")],
        None,
        ["hung"],
    ),
    "equal speeds in two zones": ([winner(64, 1e-6, EARLY), winner(128, 1e-6)], 128, []),
    "other shaders in a circle": (
        [
            winner(64, 1e-6, "2001-01-01", shader_hash="a"),
            winner(128, 2e-6, "2003-01-01", shader_hash="a"),
            winner(256, 3e-6, "2002-01-01", shader_hash="b"),
        ],
        256,
        [],
    ),
}


@pytest.mark.parametrize("case", MERGES)
def test_every_order_of_imports_gives_the_same_rows(vktune, tmp_path, case):
    rows, workgroup, verdicts = MERGES[case]
    (device,) = json.loads(vktune("export").stdout)["devices"]
    known = {"problem": ADD, "shader_hash": device["winners"][0]["shader_hash"]}
    files = [tmp_path / f"{i}.json" for i in range(len(rows))]
    for file, row in zip(files, rows, strict=True):
        part = {**device, "winners": [], "measurements": []}
        part["measurements" if "verdict" in row else "winners"] = [{**known, **row}]
        part["limits"] = row.get("limits", device["limits"])
        file.write_text(json.dumps({"format": 1, "devices": [part]}))
    whole = tmp_path / "whole.db"
    vktune("import", *files, db=whole)
    winners = [json.loads(text) for (text,) in sql(whole, "SELECT config FROM winners")]
    assert winners == ([config(workgroup)] if workgroup else [])
    assert [verdict for (verdict,) in sql(whole, "SELECT verdict FROM measurements")] == verdicts
    for i, order in enumerate(itertools.permutations(files)):
        for file in order:
            vktune("import", file, db=tmp_path / f"{i}.db")
        assert rows_of(tmp_path / f"{i}.db") == rows_of(whole)


def test_a_stored_time_that_is_none_counts_as_the_earliest(vktune, database, tmp_path):
    other = tmp_path / "other.db"
    other.write_bytes(database.read_bytes())
    sql(other, "UPDATE measurements SET measured_at = 'yesterday', seconds = 9")
    assert "0 of 3 measurements" in vktune("merge", other).stdout
    assert "3 of 3 measurements" in vktune("merge", other, db=tmp_path / "new.db").stdout
    assert "0 new trials" in vktune("--problem", ADD, "--trials=3", db=other).stderr
    assert vktune("export", db=other).stdout.count("yesterday") == 3


def test_of_two_other_drivers_the_later_winner_serves(run, database):
    sql(database, "UPDATE devices SET driver = 'one'")
    second = "2, vendor_id, model_id, name, 'another', features, limits"
    sql(database, f"INSERT INTO devices SELECT {second} FROM devices")
    sql(database, "UPDATE winners SET config = ?, tuned_at = ?", json.dumps(config(64)), EARLY)
    later = "INSERT INTO winners SELECT 2, problem, shader_hash, ?, seconds, ? FROM winners"
    sql(database, later, json.dumps(config(128)), LATE)
    done = run("vkbench", "--db", database, "--problem", ADD, "--rows-only", "--json=-")
    assert json.loads(done.stdout)["results"][0]["config"] == config(128)
