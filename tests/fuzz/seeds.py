"""Inputs for each target of fuzz_readers. As a program: seeds.py BUILD FOLDER writes them out."""

import json
import struct
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

PROBLEMS = [
    "MatMul F32 512 × 512 * 64 trans = NT precision=split align=16,16,4",  # noqa: RUF001
    "matmul f16 4095x4097x33 out=f32 accumulate=yes bias=n bias_type=f32 activation=gelu",
    "matmul f64 4x5x6 batch=2x3 strides=100,24,6/0,30,5/60,20,5",
    "reduce f32 4x5x6 axis=1,0 op=argmax",
    "reduce c64 64x8 op=sum axis=0 of=mul(abs(a),f32(b:bool)) strides=8,1/0,1 align=8/1",
    "random f32 268435456 gen=xoshiro128pp dist=normal lanes=100 align=4",
    "random i64 1000 gen=philox dist=integers",
    "map f32 64x64 op=add strides=64,1/0,-1/64,1 align=4/16/16",
    "map i32 100 op=sub(a,b)/where(c:bool,mul(t0,t0),s0)",
    "map f32 7x9 op=f32(index())",
    "scan u32 300x70 op=sum axis=0 out=u32 align=4",
    "sort f16 1000x256 gives=both indices=u32",
    "index f32 100x256 op=gather axis=0 length=50000 indices=i32 align=4",
    "index f64 4x6 op=gather axis=1 length=9 strides=9,1/6,1/6,1",
    "fft c64 16x256x1009 ndim=2",
    "fft f32 3x30 kind=r2c ndim=1",
    "fft f64 17x12 kind=dct2 axis=0 strides=1,17/12,1",
    "fft f32 6x10 kind=c2r half=0 align=4",
    "conv f32 2x8x28x28 filters=16 groups=2 window=3,5 stride=2 dilation=1,2 pad=1,0,-1,2 bias=yes",
    "norm f32 64x384 op=layer add=4 repeat=2 weight=yes bias=yes",
    "pool f32 8x4x9x9 op=max window=3,2 stride=2 pad=1",
]

WORKLOAD = """# comment
matmul f32 N * 16 x N N=4
matmul f32 NxNxN N=64..128
fft c64 BxN ndim=1 N=42,100..300+100 # another

map f32 N op=add N=4096..16384x4\r
user.absent f32 7
"""


def shipped_device():
    """With the first winner of each family."""
    device = json.loads((ROOT / "db/profiles/nvidia-h100.json").read_text())["devices"][0]
    device["winners"] = list({row["problem"][:10]: row for row in device["winners"]}.values())
    return device


def run(library, seconds):
    figure = {"spread": 0.01, "samples": 9, "steady": True, "gbytes_per_s": 50, "gflops": 70}
    problems = ["matmul f32 8x8x8", "fft c64 64", "map f32 9 op=add"]
    row = {**figure, "seconds": seconds, "fallback_seconds": 3, "error": 1e-7, "source": "user"}
    check = {"problem": "fft c64 8", "error": 1e-7, "l2_error": 1e-8, "tolerance": 1e-6}
    return json.dumps(
        {
            "format": 1,
            "library": library,
            "label": "<script>`ls`@",
            "device": {"name": "a", "driver": "b"},
            "settings": {"cache": "cold"},
            "ceilings": {"copy": figure, "f32": figure},
            "results": [
                {**row, "problem": problem, "config": {"a": 1}, "variant_seconds": [1, 2]}
                for problem in problems
            ],
            "sweeps": [{"pattern": "fft c64 N", "points": [{"n": 64, "problem": problems[1]}]}],
            "failures": [{"reason": "none"}],
            "accuracy": [check],
        },
        separators=(",", ":"),
    )


def safetensors(header, data_bytes):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + bytes(data_bytes)


def sound(build):
    """What each reader takes, and where the fuzzer starts."""
    device = shipped_device()
    winners = [f"{row['problem']}|{json.dumps(row['config'])}" for row in device["winners"]]
    measured = {**device["winners"][0], "verdict": "wrong", "error": 1, "measured_at": "2026"}
    tensors = {
        "__metadata__": {"a": "b"},
        "w\u00e9": {"dtype": "F32", "shape": [2, 3], "data_offsets": [2, 26]},
        "b": {"dtype": "BF16", "shape": [], "data_offsets": [0, 2]},
        "none": {"dtype": "BOOL", "shape": [0, 9], "data_offsets": [26, 26]},
    }
    kernels = ("axpy", "pick")
    return {
        "problem": PROBLEMS,
        "config": winners,
        "expression": [
            "00r|add(mul(a,b),s0)",
            "71i|sub(b,s0)/where(a,mul(t0,t0),f16(b))",
            "8c|abs(pow(a,s0))",
        ],
        "workload": [WORKLOAD, WORKLOAD.encode("utf-16"), WORKLOAD.encode("utf-8-sig")],
        "formula": [
            "n > 3 && !(x <= .5e+1) ? -n % 4 : ceil_div(n, 2) / clamp(x, 0, 1)",
            "sum(k, 0, n, a[k][int(x)] * max_of(j, k, 9, sqrt(a[j])))",
        ],
        "description": [(ROOT / f"tests/kernels/{name}.json").read_bytes() for name in kernels],
        "spirv": [
            (build / f"tests/fuzz/fuzz_readers_kernels/{name}_kernel.spv").read_bytes()
            for name in kernels
        ],
        "export": [
            json.dumps(
                {"format": 1, "devices": [{**device, "winners": [row], "measurements": [measured]}]}
            )
            for row in device["winners"]
        ],
        "rows": [
            f"{row.split('|')[0]}|{kinds[0]}|{row}|{kinds[1]}|{row}"
            for row in winners
            for kinds in (("winner", "stranger"), ("winner", "crashed"))
        ],
        "text": ["a\u00d7\r\n\U0001f600\rb\n".encode(form) for form in ("utf-8-sig", "utf-16")],
        "results": [run("vkern", 1) + "\f" + run(other, 2) for other in ("vkern", "cuBLAS")],
        "space": ["a,b,time\n1,x,0.5\n2,y,\n", 'sep=;\n"time (ms)";a\r\n1,5;"b;c"\r\n;;\r\n'],
        "safetensors": [safetensors(tensors, 26)],
    }


# What once went wrong, and must now be refused with these words. None is for one that is taken.
FOUND = [
    # Half a surrogate pair swallowed the end of its line.
    ("workload", b"\xff\xfe#\0\x3d\xd8" + "\nmap".encode("utf-16-le"), "UTF-16"),
    ("text", b"\xff\xfe\0\xde", "UTF-16"),
    ("results", '{"format":1,"results":[]}\f' + run("vkern", 1), None),
    # These were only "not valid", and the first was said to end too soon.
    ("description", '{"a": "\\\\",\n"b": "\\"/,]",\n}', "line 2: this is not valid JSON; no comma"),
    ("description", '{\n// sizes\n"a": 1}', "line 2: this is not valid JSON; it can have no comm"),
    ("description", "{'a': 1}", "double quotes"),
    ("export", '{"seconds": NaN}', "neither NaN nor Infinity"),
]


def write(inputs, folder):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"seed-{number}" for number in range(len(inputs))]
    for path, content in zip(paths, inputs, strict=True):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return paths


if __name__ == "__main__":
    for target, inputs in sound(Path(sys.argv[1])).items():
        found = [content for where, content, _ in FOUND if where == target]
        write(inputs + found, Path(sys.argv[2]) / target)
