"""The public C interface through ctypes, with NumPy arrays on the host's side."""

import contextlib
import ctypes as c
import enum

import numpy as np

lib = None

Status = enum.IntEnum(
    "Status",
    "OK ARGUMENT SHAPE DTYPE LIMIT OUT_OF_MEMORY NO_VULKAN NO_DEVICE DEVICE DATABASE FILE"
    " CANCELLED INDEX OVERFLOW",
    start=0,
)
BF16 = np.uint16  # NumPy has no such type, so the host holds its bits.
HOST_TYPES = [np.float32, np.int32, np.uint32, np.int64, np.float16, BF16, np.float64]
HOST_TYPES += [np.bool_, np.complex64, np.complex128]
# Since uint16 stands for bf16 here, u16 is left to the tests of the Python package.
HOST_TYPES += [np.int8, np.uint8, np.int16, None, np.uint64]
DTYPES = {np.dtype(t): i for i, t in enumerate(HOST_TYPES, 1) if t}
ACTIVATIONS = ["none", "relu", "gelu"]
PRECISIONS = ["full", "split"]
REDUCTIONS = ["sum", "prod", "max", "min", "mean", "argmax", "argmin", "var", "std", "any", "all"]
OPS = {}  # Their values by name, as the library gives them.
ALGORITHMS = ["philox", "xoshiro128pp", "pcg32"]
DEFAULT_LANES = 262144
SOFTWARE = 4


class Error(Exception):
    def __init__(self, status):
        super().__init__(lib.vkern_last_error().decode(errors="replace"))
        self.status = Status(status)


def load(path):
    global lib
    lib = c.CDLL(str(path))
    for name in ("last_error", "version", "status_name", "op_name"):
        getattr(lib, f"vkern_{name}").restype = c.c_char_p
    lib.vkern_mapping_data.restype = c.c_void_p
    lib.vkern_mapping_is_a_copy.restype = c.c_bool
    lib.vkern_array_shape.restype = c.POINTER(c.c_size_t)
    lib.vkern_array_strides.restype = c.POINTER(c.c_ssize_t)
    OPS.update((lib.vkern_op_name(op).decode(), op) for op in range(256) if lib.vkern_op_arity(op))


def call(name, *arguments):
    if status := getattr(lib, f"vkern_{name}")(*arguments):
        raise Error(status)


def whole_poison(dtype):
    return 0x7BADBAD & np.iinfo(dtype).max


def sized(*fields, **defaults):
    class Struct(c.Structure):
        _fields_ = (("size", c.c_size_t), *fields)

        def __init__(self, **given):
            super().__init__(**{"size": c.sizeof(self), **defaults, **given})

    return Struct


def each(ctype, names):
    return [(name, ctype) for name in names.split()]


DeviceOptions = sized(
    ("index", c.c_int64),
    *each(c.c_char_p, "name database cache"),
    ("memory_limit", c.c_uint64),
    ("reproducible", c.c_int64),
    index=-1,
    memory_limit=2**64 - 1,
)
DeviceInfo = sized(
    *each(c.c_int32, "index kind"),
    *each(c.c_uint32, "vendor_id model_id"),
    *each(c.c_char * 256, "name driver"),
    ("uuid", c.c_char * 40),
    ("unusable_reason", c.c_char * 88),
    *each(c.c_uint64, "memory_bytes max_array_bytes"),
)
MemoryInfo = sized(*each(c.c_uint64, "used_bytes reserved_bytes limit_bytes peak_bytes"))
ProfileInfo = sized(
    ("status", c.c_int),
    *each(c.c_uint64, "winners shipped_winners"),
    ("message", c.c_char * 1024),
)
MatmulOptions = sized(
    *each(c.c_double, "alpha beta"),
    *each(c.c_int32, "transpose_a transpose_b"),
    ("bias", c.c_void_p),
    *each(c.c_int, "activation precision"),
    ("out_dtype", c.c_int64),
    alpha=1,
)
ReduceOptions = sized(
    ("axis_count", c.c_int32),
    ("axes", c.c_int32 * 8),
    *each(c.c_int32, "keepdims rebroadcast"),
    ("correction", c.c_double),
    axis_count=-1,
)
GeneratorOptions = sized(
    ("algorithm", c.c_int),
    ("lanes", c.c_uint32),
    ("lane_states", c.c_void_p),
    *each(c.c_uint64, "seed stream"),
    lanes=DEFAULT_LANES,
)
NormalOptions = sized(*each(c.c_double, "mean stddev"), stddev=1)
GeneratorState = sized(
    ("algorithm", c.c_int),
    ("lanes", c.c_uint32),
    *each(c.c_uint64, "seed stream position inside_pair"),
)
TuneProgress = sized(
    ("problem", c.c_char_p),
    *each(c.c_uint64, "problem_index problem_count trials planned_trials"),
    *each(c.c_double, "best_seconds elapsed_seconds"),
)
ProgressCallback = c.CFUNCTYPE(c.c_bool, c.POINTER(TuneProgress), c.c_void_p)
TuneOptions = sized(
    ("budget_seconds", c.c_double),
    *each(c.c_int32, "strategy fresh"),
    ("trials", c.c_uint64),
    ("kernels", c.c_void_p),
    ("kernel_count", c.c_size_t),
    ("progress", ProgressCallback),
    ("context", c.c_void_p),
    budget_seconds=60,
    trials=2**64 - 1,
)
TuneReport = sized(*each(c.c_uint64, "tuned unfinished failed"))


def described(dtype, shape):
    shape = (shape,) if isinstance(shape, int) else shape
    return DTYPES[np.dtype(dtype)], len(shape), (c.c_size_t * len(shape))(*shape)


def pointer_to(data):
    return c.c_void_p(data.ctypes.data)


def produce(name, *arguments, out=None):
    """Calls a function whose last argument is its output."""
    handle = c.c_void_p(out.handle.value if out else None)
    try:
        call(name, *arguments, c.byref(handle))
    except Error:
        assert handle.value == (out.handle.value if out else None)
        raise
    return out or Array(handle)


class Array:
    def __init__(self, handle):
        self.handle = self._as_parameter_ = handle
        ndim = lib.vkern_array_ndim(handle)
        self.shape = tuple(lib.vkern_array_shape(handle)[:ndim])
        self.strides = tuple(lib.vkern_array_strides(handle)[:ndim])
        self.dtype = np.dtype(HOST_TYPES[lib.vkern_array_dtype(handle) - 1])

    def __del__(self):
        lib.vkern_array_release(self.handle)

    def read(self):
        data = np.empty(self.shape, self.dtype)
        call("array_read", self, pointer_to(data), c.c_size_t(data.nbytes))
        return data

    def write(self, data):
        data = np.array(data, self.dtype, order="C")
        call("array_write", self, pointer_to(data), c.c_size_t(data.nbytes))

    @contextlib.contextmanager
    def mapped(self, access):
        mapping = c.c_void_p()
        call("array_map", self, ["read", "overwrite", "both"].index(access) + 1, c.byref(mapping))
        size = int(np.prod(self.shape)) * np.dtype(self.dtype).itemsize
        try:
            memory = (c.c_char * size).from_address(lib.vkern_mapping_data(mapping))
            yield np.frombuffer(memory, self.dtype).reshape(self.shape)
        finally:
            call("array_unmap", mapping)

    def fill(self, value):
        call("fill", self, c.c_double(value))
        return self

    def view(self, offset, shape, strides=None):
        steps = None if strides is None else (c.c_ssize_t * len(shape))(*strides)
        _, *dims = described(self.dtype, shape)
        return produce("array_view", self, c.c_ssize_t(offset), *dims, steps)

    def slice(self, axis, start, count, step=1):
        span = c.c_size_t(start), c.c_size_t(count), c.c_ssize_t(step)
        return produce("array_slice", self, axis, *span)

    def transpose(self, axes=None):
        order = None if axes is None else (c.c_int * len(axes))(*axes)
        return produce("array_transpose", self, order)

    def part(self, name):
        return produce(f"array_{name}", self)

    def reinterpret(self, dtype):
        return produce("array_reinterpret", self, DTYPES[np.dtype(dtype)])

    def reshape(self, shape):
        return produce("array_reshape", self, *described(self.dtype, shape)[1:])

    def broadcast(self, shape):
        return produce("array_broadcast", self, *described(self.dtype, shape)[1:])


class Device:
    def __init__(self, **options):
        texts = {k: str(v).encode() for k, v in options.items() if not isinstance(v, int)}
        self._as_parameter_ = c.c_void_p()
        chosen = DeviceOptions(**{**options, **texts})
        call("device_open", c.byref(chosen), c.byref(self._as_parameter_))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        lib.vkern_device_close(self)

    def _get(self, what, struct):
        call(f"device_get_{what}", self, c.byref(struct))
        return struct

    def info(self):
        return self._get("info", DeviceInfo())

    @property
    def is_software(self):
        return self.info().kind == SOFTWARE

    def memory(self):
        return self._get("memory", MemoryInfo())

    def profile(self):
        return self._get("profile", ProfileInfo())

    def empty(self, shape, dtype=np.float32):
        return produce("array_create", self, *described(dtype, shape))

    def poisoned(self, shape, dtype=np.float32):
        kind = np.dtype(dtype).kind if dtype != BF16 else "f"
        return self.empty(shape, dtype).fill(
            1 if kind == "b" else whole_poison(dtype) if kind in "iu" else np.nan
        )

    def array(self, data, out=None):
        data = np.array(data, getattr(data, "dtype", np.float32), order="C")
        layout = described(data.dtype, data.shape)
        return produce("array_from_host", self, *layout, pointer_to(data), out=out)


def copy(source, out=None):
    return produce("copy", source, out=out)


def add(a, b, out=None):
    return produce("add", a, b, out=out)


class Lazy:
    def __init__(self, name, *arguments):
        self._as_parameter_ = c.c_void_p()
        call(name, *arguments, c.byref(self._as_parameter_))

    def __del__(self):
        lib.vkern_lazy_release(self)

    def compute(self):
        return produce("lazy_compute", self)

    def read(self):
        return self.compute().read()


class Operand(c.Structure):
    _fields_ = (
        *each(c.c_int, "kind dtype"),
        *each(c.c_void_p, "array lazy"),
        ("integer", c.c_int64),
        *each(c.c_double, "real imag"),
    )


def operand(value):
    """NumPy's scalars keep their type, and Python's have none."""
    if isinstance(value, Array | Lazy):
        handle = value._as_parameter_
        return Operand(1, array=handle) if isinstance(value, Array) else Operand(2, lazy=handle)
    dtype = DTYPES[value.dtype] if isinstance(value, np.generic) else 0
    value = value.item() if dtype else value
    kind = 3 + [bool, int, float, complex].index(type(value))
    if kind == 4 and value >= 2**63:
        return Operand(7, dtype, integer=value - 2**64)
    return Operand(kind, dtype, integer=value if kind < 5 else 0, real=value.real, imag=value.imag)


def listed(values):
    return counted(Operand, [operand(value) for value in values])


def map(name, *operands, out=None):
    return produce("map", OPS[name], *listed(operands), out=out)


def fuse(expression, *operands, out=None):
    return produce("fuse", expression.encode(), *listed(operands), out=out)


def lazy(name, *operands):
    return Lazy("lazy_map", OPS[name], *listed(operands))


def lazy_cast(source, dtype):
    return Lazy("lazy_cast", operand(source), DTYPES[np.dtype(dtype)])


def cast(source, dtype, out=None):
    return produce("cast", source, DTYPES[np.dtype(dtype)], out=out)


def assign(source, target):
    call("assign", operand(source), target)


def arange(device, dtype, count, start, step):
    ends = operand(start), operand(step)
    return produce("arange", device, DTYPES[np.dtype(dtype)], c.c_size_t(count), *ends)


def matmul(a, b, out=None, **options):
    for name, choices in (("activation", ACTIVATIONS), ("precision", PRECISIONS)):
        if isinstance(options.get(name), str):
            options[name] = choices.index(options[name])
    if isinstance(options.get("out_dtype"), type):
        options["out_dtype"] = DTYPES[np.dtype(options["out_dtype"])]
    bias = options.pop("bias", None)
    if bias is not None:
        options["bias"] = bias.handle
    return produce("matmul", a, b, c.byref(MatmulOptions(**options)) if options else None, out=out)


def reduce(source, name, axis=None, keepdims=False, out=None, **others):
    """`source` is an array, a lazy, or an expression and its operands."""
    options = ReduceOptions(keepdims=keepdims, **others)
    if axis is not None:
        axes = (axis,) if isinstance(axis, int) else tuple(axis)
        options.axis_count, options.axes = len(axes), axes
    function, leading = "lazy_reduce" if isinstance(source, Lazy) else "reduce", [source]
    if isinstance(source, tuple):
        function, leading = "fuse_reduce", [source[0].encode(), *listed(source[1:])]
    return produce(function, *leading, REDUCTIONS.index(name), c.byref(options), out=out)


class Generator:
    def __init__(self, device, algorithm="philox", lane_states=None, **options):
        self._as_parameter_ = c.c_void_p()
        if lane_states is not None:
            options.update(lanes=len(lane_states), lane_states=pointer_to(lane_states))
        chosen = GeneratorOptions(algorithm=ALGORITHMS.index(algorithm), **options)
        call("generator_create", device, c.byref(chosen), c.byref(self._as_parameter_))

    def __del__(self):
        lib.vkern_generator_release(self)

    def bits(self, shape, dtype=np.uint32, out=None):
        return produce("random_bits", self, *described(dtype, shape), out=out)

    def uniform(self, shape, dtype=np.float32, out=None):
        return produce("random_uniform", self, *described(dtype, shape), out=out)

    def normal(self, shape, out=None, dtype=np.float32, **options):
        chosen = c.byref(NormalOptions(**options)) if options else None
        return produce("random_normal", self, *described(dtype, shape), chosen, out=out)

    def integers(self, shape, low, high, dtype=np.int64, out=None):
        bounds = c.c_int64(low), c.c_int64(high)
        return produce("random_integers", self, *described(dtype, shape), *bounds, out=out)

    def get_state(self):
        state = GeneratorState()
        call("generator_get_state", self, c.byref(state), None, c.c_size_t(0))
        lanes = np.zeros((state.lanes, 4), np.uint32)
        call("generator_get_state", self, c.byref(state), pointer_to(lanes), c.c_size_t(lanes.size))
        return state, lanes

    def set_state(self, state, lanes):
        call("generator_set_state", self, c.byref(state), pointer_to(lanes), c.c_size_t(lanes.size))


def counted(ctype, items):
    return (ctype * len(items))(*items), c.c_size_t(len(items))


def tune(device, problems, progress=None, report=None, **options):
    """`progress` gets a dict."""
    if progress:
        names = [name for name, _ in TuneProgress._fields_]
        options["progress"] = ProgressCallback(
            lambda step, _: progress({name: getattr(step.contents, name) for name in names})
        )
    report = report or TuneReport()
    texts = counted(c.c_char_p, [problem and problem.encode() for problem in problems])
    call("tune", device, *texts, c.byref(TuneOptions(**options)), c.byref(report))
    return report


class Kernel(sized(*each(c.c_char_p, "description spirv"), ("spirv_bytes", c.c_size_t))):
    def __init__(self, description, spirv):
        super().__init__(description=description.encode(), spirv=spirv, spirv_bytes=len(spirv))

    def run(self, device, inputs, scalars, outputs):
        given = [array and array.handle.value for array in outputs]
        handles, count = counted(c.c_void_p, given)
        arguments = *counted(c.c_void_p, [a.handle for a in inputs]), *counted(c.c_double, scalars)
        try:
            call("kernel_run", device, c.byref(self), *arguments, handles, count)
        except Error:
            assert list(handles) == given
            raise
        return [old or Array(c.c_void_p(new)) for old, new in zip(outputs, handles, strict=True)]
