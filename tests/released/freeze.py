"""Freezes this version's fixtures: python tests/released/freeze.py BUILD [--unreleased]

The folder of a new version starts from the hand-written files of the one before.
"""

import argparse
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import surface
from releases import ANSWERS, BRIEFLY, HEADERS, HERE, ROOT, TEMPLATE, releases

WRITTEN_BY_HAND = ("workload.txt", "row_sums.json", "row_sums.comp", "space.csv")
TYPES = "bool int32 uint32 int64 float16 bfloat16 float32 float64 complex64"


def store_profiles(run):
    problems = ("--workload", "workload.txt", *TEMPLATE, "--db", "profiles.db")
    run("vkbench", *problems, *BRIEFLY, "--rows-only", "--json", "untuned.json")
    run("vktune", *problems, "--trials", "4")
    run("vkbench", *problems, "--max-time", "0.001", "--label", "tuned", "--json", "tuned.json")
    run("vkbench", "compare", "untuned.json", "tuned.json", "--save", "--runs", "runs.db")

    # One variant was really wrong. The faults that would take the worker down are made of that.
    exported = json.loads(run("vktune", "export", "--db", "profiles.db"))
    rows = exported["devices"][0]["measurements"]
    wrong = next(row for row in rows if row["verdict"] == "wrong")
    for size, verdict in enumerate(("failed", "crashed", "hung", "lost", "stopped"), 1):
        made = {"problem": f"user.row_sums f32 {size}x1", "verdict": verdict, "error": None}
        rows.append({**wrong, **made, "seconds": 1.5 if verdict == "stopped" else None})
    gpu = ROOT / "db" / "profiles" / "nvidia-h100.json"
    run("vktune", "import", "--db", "profiles.db", "-", gpu, input=json.dumps(exported))
    run("vktune", "export", "--db", "profiles.db", "profile.json")


def store_from_python(folder):
    import vkern
    from vkern import nn

    arrays = {name: vkern.asarray(np.arange(6).reshape(2, 3), name) for name in TYPES.split()}
    nn.save(folder / "types.safetensors", arrays)

    generator = vkern.random.Generator(seed=1)
    net = nn.Sequence(nn.Dense(3, 2, generator=generator), nn.BatchNorm(2))
    optimizer = nn.Adam(net)
    optimizer.step([vkern.ones_like(x) for x in optimizer.parameters.values()])
    net.save(folder / "net.safetensors")
    optimizer.save(folder / "adam.safetensors")

    lanes = vkern.random.Generator("xoshiro128pp", seed=2, lanes=2)
    generators = [generator, vkern.random.Generator("pcg32", seed=3, stream=4), lanes]
    for each in generators:
        each.bits(3)
    kept = {"arrays": arrays, "generators": generators, "dtype": vkern.bfloat16}
    kept["next bits"] = [each.from_state(each.state).bits(5).tolist() for each in generators]
    (folder / "objects.pickle").write_bytes(pickle.dumps(kept))


def store(build, by_hand, folder):
    def run(program, *arguments, **options):
        command = [build / program, *arguments]
        return subprocess.check_output(command, cwd=folder, text=True, **options)

    for name in WRITTEN_BY_HAND:
        shutil.copy(by_hand / name, folder)
    glslc = surface.setting_of(build, "GLSLC")
    run(glslc, "--target-env=vulkan1.2", "-O", "row_sums.comp", "-o", "row_sums.spv")
    store_profiles(run)
    for name, arguments in ANSWERS.items():
        (folder / name).write_text(run("vkbench", *arguments, "--json", "-"))
    store_from_python(folder)


def replace_folder(folder, source):
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(source, folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a whole build tree, which is up to date")
    parser.add_argument("--unreleased", action="store_true", help="freeze this version again")
    options = parser.parse_args()
    build, latest = options.build.resolve(), releases()[-1]
    release = HERE / surface.output_of(build / "vktune", "--version").split()[1]
    if release.exists() and not options.unreleased:
        sys.exit(f"{release.name} is frozen; if nobody has it yet, give --unreleased")

    with tempfile.TemporaryDirectory() as scratch:
        stored = Path(scratch, "stored")
        stored.mkdir()
        os.environ.update(VKERN_DB=f"{scratch}/none.db", VKERN_CACHE="off", VKERN_SHIPPED="0")
        lines = surface.lines_of(build)
        store(build, latest / "stored", stored)
        replace_folder(release / "stored", stored)
    replace_folder(release / "include" / "vkern", HEADERS)
    (release / "surface.txt").write_text("".join(f"{line}\n" for line in lines))
    if release != latest:
        shutil.copy(latest / "program.c", release)
    print(f"froze {release.relative_to(ROOT)}; build again, and run its tests")


if __name__ == "__main__":
    main()
