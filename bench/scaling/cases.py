"""One case at one size, in a process of its own: cases.py NAME COUNT.

A case makes its input and gives the work on it, which is a function or a command's arguments.
Of a function this prints the CPU seconds and the growth of memory, and of a command the arguments.
"""

import json
import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

import vkern
import vkern.onnx
from vkern import nn

Work = Callable[[], object] | list[str]


def problem(number: int) -> str:
    return f"map f32 {64 + 4 * number} op=add"


def workload(count: int) -> Work:
    Path("workload.txt").write_text("".join(f"{problem(i)}\n" for i in range(count)))
    return ["vkbench", "--dry-run", "--workload", "workload.txt"]


def vktune(*arguments: str) -> str:
    return subprocess.run(["vktune", *arguments], check=True, capture_output=True, text=True).stdout


def write_profile(count: int) -> None:
    """So many winners for this device, and as many measurements."""
    vktune("--db", "seed.db", "--problem", problem(0), "--trials", "1")
    document = json.loads(vktune("export", "--db", "seed.db"))
    device = document["devices"][0]
    for rows in ("winners", "measurements"):
        device[rows] = [device[rows][0] | {"problem": problem(i)} for i in range(count)]
    Path("profile.json").write_text(json.dumps(document))


def write_database(count: int) -> None:
    write_profile(count)
    vktune("import", "profile.json", "--db", "full.db")


def profile_import(count: int) -> Work:
    write_profile(count)
    return ["vktune", "import", "profile.json", "--db", "new.db"]


def profile_export(count: int) -> Work:
    write_database(count)
    return ["vktune", "export", "--db", "full.db"]


def profile_merge(count: int) -> Work:
    write_database(count)
    return ["vktune", "merge", "full.db", "--db", "seed.db"]


def with_winners(count: int, used: int) -> Work:
    write_database(count)
    os.environ["VKERN_DB"] = "full.db"

    def work() -> None:
        x = vkern.zeros(64 + 4 * used, "float32")
        for i in range(used):
            part = x[: 64 + 4 * i]
            vkern.add(part, x[4 * (used - i) :], out=vkern.empty(part.shape, "float32"))
        vkern.Device().wait()

    return work


def opening(count: int) -> Work:
    return with_winners(count, 1)


def selecting(count: int) -> Work:
    return with_winners(count, count)


def write_runs(count: int) -> list[str]:
    for name, seconds in (("base.json", 1e-3), ("new.json", 2e-3)):
        row = {"seconds": seconds, "gbytes_per_s": 100, "config": {"workgroup": 256}}
        rows = [row | {"problem": problem(i)} for i in range(count)]
        Path(name).write_text(json.dumps({"format": 1, "results": rows}))
    return ["base.json", "new.json"]


def compare(count: int) -> Work:
    return ["vkbench", "compare", *write_runs(count)]


def report(count: int) -> Work:
    return ["vkbench", "report", *write_runs(count), "--output", "page.html"]


def warmed(work: Callable[[int], object], count: int) -> Work:
    """The device is open and the pipelines are compiled before the clock starts."""

    def finished(count: int) -> None:
        work(count)
        vkern.Device().wait()

    finished(192 + count % 192)  # Chains are cut every 32 steps, and this one ends as the other.
    return lambda: finished(count)


def tensors(count: int) -> Work:
    def work(count: int) -> None:
        arrays = dict.fromkeys(map(str, range(count)), vkern.ones(4, "float32"))
        nn.save("weights.safetensors", arrays)
        nn.restore("weights.safetensors", nn.load("weights.safetensors"))

    return warmed(work, count)


def lazies(count: int) -> Work:
    def work(count: int) -> None:
        x = vkern.ones(4, "float32")
        for _ in range(count):
            x = -x
        x.tolist()

    return warmed(work, count)


def tape(count: int) -> Work:
    def work(count: int) -> None:
        generator = vkern.random.Generator(seed=1)
        x = w = nn.parameter(np.ones(4, np.float32))
        with nn.Tape() as tape:
            for _ in range(count):
                x = x * generator.uniform(4, dtype=vkern.float32)
        tape.gradient(x, w)

    return warmed(work, count)


def arrays(count: int) -> Work:
    def work(count: int) -> None:
        choices = random.Random(1)
        live = [vkern.empty(choices.randrange(1, 256), "float32") for _ in range(count)]
        choices.shuffle(live)
        del live[count // 2 :]
        live += [vkern.empty(choices.randrange(1, 512), "float32") for _ in range(count // 2)]

    return warmed(work, count)


def additions(dtype: str, count: int) -> Work:
    feed = np.ones(4, dtype)

    def work(count: int) -> None:
        code = onnx.helper.np_dtype_to_tensor_dtype(feed.dtype)
        nodes = [onnx.helper.make_node("Add", [f"{i}", "0"], [f"{i + 1}"]) for i in range(count)]
        first, last = (onnx.helper.make_tensor_value_info(f"{i}", code, [4]) for i in (0, count))
        graph = onnx.helper.make_graph(nodes, "chain", [first], [last])
        opsets = [onnx.helper.make_opsetid("", 17)]
        model = vkern.onnx.load(onnx.helper.make_model(graph, opset_imports=opsets))
        for _ in range(2):
            model.run({"0": feed})

    return warmed(work, count)


def graph(count: int) -> Work:
    return additions("float32", count)


def host_graph(count: int) -> Work:
    return additions("uint64", count)


def resident_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def main(name: str, count: str) -> None:
    work = globals()[name](int(count))
    if isinstance(work, list):
        print(json.dumps({"command": work}))
        return
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    held, start = resident_bytes("VmRSS"), time.process_time()
    work()
    seconds = time.process_time() - start
    print(json.dumps({"seconds": seconds, "bytes": resident_bytes("VmHWM") - held}))


if __name__ == "__main__":
    main(*sys.argv[1:])
