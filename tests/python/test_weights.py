"""Safetensors files, against the package safetensors."""

import ctypes as c
import json
import os

import numpy as np
import pytest
import safetensors.numpy

import vkern
from support import refused
from vkern.nn import load, restore, save

pytestmark = pytest.mark.arrays

TYPES = ["bool", "int32", "float16", "int64", "uint32", "float32", "float64", "complex64"]
TYPES += ["int8", "uint8", "int16", "uint16", "uint64"]
NAMES = [
    "",
    "layers.0.weight",
    'a"\\\n\t\x01\x7f',
    "\\u0000",
    "größe",
    "重み",
    "🙂\uffff",
    "x" * 2000,
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "modèle.safetensors"


@pytest.fixture
def samples(rng):
    """Random bits, so NaNs with payloads too, in an order that would leave types unaligned."""
    arrays = {name: np.float32([i]) for i, name in enumerate(NAMES)}
    for shape in [(3, 5), (), (0,), (2, 0, 3), (1,) * 7 + (3,)]:
        for dtype in TYPES:
            count = np.empty(shape, dtype).nbytes
            bits = rng.integers(0, 2 if dtype == "bool" else 256, count, np.uint8)
            arrays[f"{dtype} {shape}"] = bits.view(dtype).reshape(shape)
    return arrays


def described(arrays):
    hosts = {name: vkern.asnumpy(array) for name, array in arrays.items()}
    return {name: (host.dtype, host.shape, host.tobytes()) for name, host in hosts.items()}


def framed(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def entry(begin=0, end=8, **changes):
    return {"dtype": "F32", "shape": [(end - begin) // 4], "data_offsets": [begin, end], **changes}


def header_of(path):
    content = path.read_bytes()
    length = int.from_bytes(content[:8], "little")
    return 8 + length, json.loads(content[8 : 8 + length])


def test_their_files_are_loaded(path, samples):
    safetensors.numpy.save_file(samples, path, metadata={"format": "pt"})
    assert described(load(path)) == described(samples)


def test_they_load_our_files_which_are_aligned_and_keep_their_order(path, samples):
    save(str(path), samples)
    assert described(safetensors.numpy.load_file(path)) == described(samples)
    assert list(load(os.fsencode(path), device=vkern.Device())) == list(samples)
    start, header = header_of(path)
    assert all((start + header[n]["data_offsets"][0]) % a.itemsize == 0 for n, a in samples.items())


def test_no_arrays(path):
    save(path, {})
    assert load(path) == safetensors.numpy.load_file(path) == {}


def test_views_lazies_bfloat16_and_loose_booleans(path):
    host = np.arange(12, dtype=np.float32).reshape(3, 4)
    x = vkern.asarray(host)
    views = {"turned": x.T[::-2], "row": x[1], "lazy": x + 1, "flags": np.uint8([0, 7]).view(bool)}
    save(path, {**views, "brain": x.astype(vkern.bfloat16)})
    stored = dict(safetensors.deserialize(path.read_bytes()))
    assert {name: (t["dtype"], t["shape"], t["data"]) for name, t in stored.items()} == {
        "turned": ("F32", [2, 3], host.T[::-2].tobytes()),
        "row": ("F32", [4], host[1].tobytes()),
        "lazy": ("F32", [3, 4], (host + 1).tobytes()),
        "flags": ("BOOL", [2], b"\0\1"),
        "brain": ("BF16", [3, 4], host.view(np.uint16)[:, 1::2].tobytes()),
    }
    brain = load(path)["brain"]
    assert brain.dtype == vkern.bfloat16
    assert brain.tolist() == host.tolist()


def test_restoring_converts_floats_fills_views_and_ignores_the_rest(path):
    stored = {"half": np.float16([1.5, -2]), "column": np.float32([3, 4]), "steps": np.array(2**60)}
    unusable = {"bytes": np.uint8([1, 2, 3]), "deep": np.zeros((1,) * 9, np.float32)}
    safetensors.numpy.save_file(stored | unusable, path)
    matrix, steps = vkern.asarray(np.zeros((2, 3), np.float32)), vkern.asarray(0)
    pending = matrix + 1
    restore(path, {"half": matrix[:, 0], "column": matrix[:, 2], "steps": steps})
    assert matrix.tolist() == [[1.5, 0, 3], [-2, 0, 4]]
    assert steps.item() == 2**60
    assert pending.tolist() == [[1] * 3] * 2


@pytest.mark.parametrize(
    ("name", "make", "error", "message"),
    [
        ("absent", lambda: vkern.empty(2), ValueError, '"absent": it is not in the file'),
        ("b", lambda: vkern.empty((1, 2)), ValueError, r'"b": it has shape \(2\), .* \(1, 2\)'),
        ("b", lambda: vkern.empty(2, "int32"), TypeError, '"b": it has type f32, .* type i32'),
        ("bytes", lambda: vkern.empty(2), TypeError, '"bytes": it has type u8, .* type f'),
        ("b", lambda: vkern.broadcast_to(vkern.empty(1), 2), ValueError, "read-only|overlap"),
        ("b", lambda: np.zeros(2), TypeError, "ndarray"),
    ],
)
def test_a_failed_restore_changes_nothing(path, name, make, error, message):
    pair = np.float32([1, 2])
    safetensors.numpy.save_file({"a": pair, "b": pair, "bytes": np.uint8([1, 2])}, path)
    first = vkern.asarray(np.float32([7, 8]))
    with pytest.raises(error, match=message):
        restore(path, {"a": first, name: make()})
    assert first.tolist() == [7, 8]


ONE = json.dumps(entry()).encode()
DAMAGED = {
    "no safetensors file: .* limit is 100000000": b"version https://git-lfs.github.com/spec/v1\n",
    "would take 18446744073709551615 bytes": b"\xff" * 16,
    "truncated: its 0 bytes": b"",
    "truncated: its 20 bytes": framed({"a": entry()})[:20],
    '"a": it ends 1 bytes past the end': framed({"a": entry()}, bytes(7)),
    "not valid JSON; it ends too soon": framed(b""),
    "line 1: this is not valid JSON": framed(b"{} {}"),
    "nests deeper than the limit of 1000": framed(b"[" * 100_000),
    "must be a JSON object": framed([]),
    "not text in UTF-8": framed(b'{"\xe9": %s}' % ONE, bytes(8)),
    "header is not text": framed(b"{}\0\0"),
    "escape that is malformed or zero": framed({"a\0b": entry()}, bytes(8)),
    "escape that is malformed": framed(b'{"a\\u12zz": %s}' % ONE, bytes(8)),
    '"a": the header names it twice': framed(b'{"a": %s, "\\u0061": %s}' % (ONE, ONE), bytes(8)),
    '"__metadata__" must map names to texts': framed({"__metadata__": entry()}, bytes(8)),
    '"data_offsets" is missing': framed({"a": [1]}),
    "a start and an end, in order": framed({"a": entry(8, 0)}, bytes(8)),
    "a start and an end": framed({"a": entry(data_offsets=[0, 8, 8])}, bytes(8)),
    '"data_offsets" must hold whole': framed({"a": entry(0, 2**64 + 8)}, bytes(8)),
    '"a" and "b" overlap': framed({"b": entry(4, 12), "a": entry()}, bytes(12)),
    "4 bytes at offset 0 .* no tensor": framed({"a": entry(4, 12)}, bytes(12)),
    "1 bytes at offset 8 .* no tensor": framed({"a": entry()}, bytes(9)),
    '"dtype" must be text': framed({"a": entry(dtype=4)}, bytes(8)),
    '"shape" must be a list': framed({"a": entry(shape=2)}, bytes(8)),
    '"shape" must hold whole numbers': framed({"a": entry(shape=[-1, -2])}, bytes(8)),
    '"shape" must hold whole': framed({"a": entry(shape=[2.5])}, bytes(8)),
    '"shape" must hold': framed({"a": entry(shape=["2"])}, bytes(8)),
    "takes 12 bytes, and its offsets span 8": framed({"a": entry(shape=[3])}, bytes(8)),
    "overflows": framed({"a": entry(0, 0, shape=[2**32, 2**32])}),
    "it has 9 axes": framed({"a": entry(shape=[2] + [1] * 8)}, bytes(8)),
}


@pytest.mark.parametrize("message", DAMAGED)
def test_damage_is_named(path, message):
    path.write_bytes(DAMAGED[message])
    for read in (load, lambda path: restore(path, {"a": vkern.empty(2)})):
        with pytest.raises(ValueError, match=f"{path.name}: .*{message}"):
            read(path)


def test_what_cannot_be_loaded(path):
    with pytest.raises(OSError, match="No such file"):
        load(path)
    os.mkfifo(path)
    with pytest.raises(OSError, match="not a regular file"):
        load(path)
    path.unlink()
    safetensors.numpy.save_file({"small": np.bool_([1])}, path)
    path.write_bytes(path.read_bytes().replace(b"BOOL", b"F8E4"))
    with pytest.raises(TypeError, match='tensor "small": vkern has no type F8E4'):
        load(path)


def test_offsets_past_32_bits(path):
    far = 5 << 30
    header = framed({"skipped": entry(0, far), "a": entry(far, far + 8)})
    with path.open("wb") as file:
        file.write(header)
        file.seek(far, os.SEEK_CUR)  # The hole takes no room.
        file.write(np.float32([1, 2]).tobytes())
    target = vkern.empty(2, "float32")
    restore(path, {"a": target})
    assert target.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("name", "array", "error", "message"),
    [
        ("__metadata__", [1.0], ValueError, "reserves this name"),
        ("z", np.complex128([1]), TypeError, 'tensor "z": safetensors has no type c128'),
        ("u", np.array([1], "m8[s]"), TypeError, 'tensor "u": .*timedelta'),
        (1, [1.0], TypeError, "must be strings"),
        ("a\0b", [1.0], ValueError, "null character"),
        ("\ud800", [1.0], ValueError, "surrogates"),
    ],
)
def test_a_refused_save_leaves_the_old_file(path, name, array, error, message):
    path.write_bytes(b"old")
    with pytest.raises(error, match=message):
        save(path, {"fine": [1.0], name: array})
    assert path.read_bytes() == b"old"


def test_a_save_that_runs_out_of_room_leaves_the_old_file(path, python):
    done = python(f"""
        import pathlib, resource, numpy, vkern
        from vkern.nn import save
        arrays = {{"a": vkern.asarray(numpy.ones(100_000))}}
        save({str(path)!r}, arrays)  # Allocates first: a driver's memory may be a file too.
        pathlib.Path({str(path)!r}).write_bytes(b"old")
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        try:
            save({str(path)!r}, arrays)
        except OSError as error:
            print(error)
    """)
    assert "File too large" in done.stdout
    assert [(file, file.read_bytes()) for file in path.parent.iterdir()] == [(path, b"old")]


def test_saving_replaces_the_file_and_keeps_links_and_permissions(path):
    path.write_bytes(b"old")
    path.chmod(0o600)
    link = path.with_name("latest")
    link.symlink_to(path)
    with path.open("rb") as reader:
        save(link, {"a": [1.0]})
        assert reader.read() == b"old"
    assert load(path)["a"].tolist() == [1]
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(OSError, match="No such file"):
        save(path.parent / "absent" / "file", {})


def test_sets_in_c(vk, gpu):
    weights, array = c.c_void_p(), gpu.empty(3)
    name_at, find = vk.lib.vkern_weights_name, vk.lib.vkern_weights_find
    name_at.restype, find.restype = c.c_char_p, c.c_void_p
    vk.call("weights_create", c.byref(weights))
    vk.call("weights_add", weights, b"a", array)
    with refused("ARGUMENT", 'already has an array named "a"'):
        vk.call("weights_add", weights, b"a", array)
    for name in (b"\xe9", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80"):
        with refused("ARGUMENT", "not UTF-8"):
            vk.call("weights_add", weights, name, array)
    assert [name_at(weights, c.c_size_t(i)) for i in range(2)] == [b"a", None]
    assert vk.lib.vkern_array_count(c.c_void_p(find(weights, b"a"))) == 3
    assert find(weights, b"b") is find(weights, None) is find(None, b"a") is None
    vk.lib.vkern_weights_release(weights)
    vk.lib.vkern_weights_release(None)
