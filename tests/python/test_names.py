"""The package has the standard's names, and its stubs say what the extension holds."""

import ast
import inspect
from pathlib import Path

import pytest

import vkern
from vkern import _core

pytestmark = pytest.mark.arrays

# The main namespace of the Array API standard 2024.12.
STANDARD = """
    e inf nan newaxis pi bool int8 int16 int32 int64 uint8 uint16 uint32 uint64
    float32 float64 complex64 complex128
    __array_api_version__ __array_namespace_info__
    arange asarray empty empty_like eye from_dlpack full full_like linspace meshgrid ones ones_like
    tril triu zeros zeros_like astype can_cast finfo iinfo isdtype result_type
    abs acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_left_shift bitwise_invert
    bitwise_or bitwise_right_shift bitwise_xor ceil clip conj copysign cos cosh divide equal exp
    expm1 floor floor_divide greater greater_equal hypot imag isfinite isinf isnan less less_equal
    log log1p log2 log10 logaddexp logical_and logical_not logical_or logical_xor maximum minimum
    multiply negative nextafter not_equal positive pow real reciprocal remainder round sign signbit
    sin sinh square sqrt subtract tan tanh trunc take take_along_axis matmul matrix_transpose
    tensordot vecdot broadcast_arrays broadcast_to concat expand_dims flip moveaxis permute_dims
    repeat reshape roll squeeze stack tile unstack argmax argmin count_nonzero nonzero searchsorted
    where unique_all unique_counts unique_inverse unique_values argsort sort cumulative_prod
    cumulative_sum max mean min prod std sum var all any diff
"""


def test_the_standards_names_are_there():
    assert [name for name in STANDARD.split() if not hasattr(vkern, name)] == []
    assert vkern.zeros(1).__array_namespace__(api_version="2024.12") is vkern
    info = vkern.__array_namespace_info__()
    assert info.default_dtypes()["real floating"] == vkern.zeros(1).dtype
    assert list(info.dtypes(kind="integral")) == [
        f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u")
    ]
    assert info.capabilities()["max dimensions"] == vkern.zeros((1,) * 8).ndim


def test_every_function_has_a_signature_and_help():
    for name, value in vars(vkern).items():
        if callable(value) and not name.startswith("_") and not inspect.isclass(value):
            assert inspect.getdoc(value), name
            assert inspect.signature(value).return_annotation is not inspect.Signature.empty, name


def declared(node):
    named = (getattr(item, "target", item) for item in node.body)
    names = {getattr(item, "name", None) or getattr(item, "id", None) for item in named}
    return names - {None}


def test_the_stubs_agree_with_the_extension():
    stubs = ast.parse(Path(_core.__file__).with_name("_core.pyi").read_text())
    public = {name for name in vars(_core) if not name.startswith("_")}
    assert {name for name in declared(stubs) if not name.startswith("_")} == public
    for node in stubs.body:
        if isinstance(node, ast.ClassDef):
            own = set(vars(getattr(_core, node.name)))
            assert declared(node) <= own
            assert own - declared(node) <= {*vars(object), "__module__", "__dict__", "__weakref__"}
