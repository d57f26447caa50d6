"""What works along axes: reductions, running sums, sorting and products."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import vkern

from .twins import (
    REAL_TYPES,
    TYPES,
    agree,
    assert_matches,
    axes,
    edge_values,
    examples,
    in_full_runs,
    shapes,
    shapes_within,
    thin,
    twins,
)

pytestmark = pytest.mark.arrays

SIDES = (3, 2, 5, 1, 33)
WIDE_TYPES = [dtype for dtype in TYPES if dtype is not np.float16]


def signs(rng, dtype, count):
    """Values whose products are exact in any order."""
    units = {"b": [1, 1, 1, 0], "u": [1], "c": [1, -1, 1j, -1j]}.get(np.dtype(dtype).kind, [1, -1])
    return rng.choice(units, count).astype(dtype)


def reduced_axes(ndim):
    several = st.lists(st.integers(-ndim, ndim - 1), max_size=3).map(tuple)
    return st.none() | axes(ndim) | several


INPUTS = {
    "sum": twins(shapes(1)),
    "prod": twins(shapes(1), values=signs),
    "max": twins(shapes(1), REAL_TYPES, edge_values),
    "min": twins(shapes(1), REAL_TYPES, edge_values),
    "any": twins(shapes(1)),
    "all": twins(shapes(1)),
    "mean": twins(shapes(1)),
    "var": twins(shapes(1), WIDE_TYPES),
    "std": twins(shapes(1), WIDE_TYPES),
    "argmax": twins(shapes(1), REAL_TYPES, edge_values),
    "argmin": twins(shapes(1), REAL_TYPES),
}


@pytest.mark.parametrize("name", INPUTS)
def test_each_reduction_by_its_name(name):
    agree(lambda xp: getattr(xp, name)(xp.asarray([3, -1, 7, 2], "float32")), ulps=2)


@pytest.mark.parametrize("name", thin(INPUTS))
@examples(4, 120)
@given(st.data())
def test_reductions(name, data):
    x = data.draw(INPUTS[name])
    ndim = x.host.ndim
    axis = data.draw(st.none() | axes(ndim) if "arg" in name else reduced_axes(ndim))
    options = {"axis": axis, "keepdims": data.draw(st.booleans())}
    if name in ("var", "std"):
        options |= data.draw(st.sampled_from([{}, {"ddof": 1}, {"correction": 1}]))
    is_method = data.draw(st.booleans())

    def code(xp, a):
        if xp is np and name in ("var", "std"):
            wide = a.astype(np.result_type(a.dtype, np.longdouble))
            return getattr(np, name)(wide, **options).astype(np.var(a).dtype)
        return getattr(a, name)(**options) if is_method else getattr(xp, name)(a, **options)

    agree(code, x, ulps=4 * (name in ("mean", "var", "std")), scale=1)


@examples(0, 80)
@given(shapes(1, 3, SIDES), st.data())
def test_an_expression_is_reduced_as_if_it_were_stored(shape, data):
    z, x, mask = (
        data.draw(twins(within, types))
        for within, types in (
            (shape, [np.complex64, np.complex128]),
            (shapes_within(shape), [np.float32, np.int32]),
            (shapes_within(shape), [np.bool_]),
        )
    )
    axis = data.draw(reduced_axes(len(shape)))
    agree(lambda xp, z, x, mask: xp.sum((z.conj() * z - x).real * mask, axis), z, x, mask)


@in_full_runs
def test_types_and_outputs_of_reductions():
    def code(xp):
        x, out = xp.asarray([[2**31 - 1, 3], [1, 4]], "int32"), xp.zeros(2)
        narrow, rounded = x.sum(0, dtype="int32"), xp.mean(x, dtype="float32", axis=1)
        return narrow, rounded, xp.max(x, 1, out=out) is out, out, xp.trace(x), x[0, 0, ...].sum()

    agree(code)
    agree(lambda xp: xp.sum(xp.zeros((2, 3)), axis=0, out=xp.zeros(2)))
    agree(lambda xp: xp.count_nonzero(xp.asarray([[0, 2.5], [0, 1]]), axis=0))


def test_rebroadcast_gives_the_shape_of_the_input(rng):
    host = rng.integers(0, 9, (3, 4)).astype(np.float32)
    repeated = vkern.sum(vkern.asarray(host), axis=0, rebroadcast=True)
    assert_matches(repeated, np.broadcast_to(host.sum(0), host.shape))


@pytest.mark.parametrize("kind", ["sum", "prod"])
@examples(2, 150)
@given(st.data())
def test_running_sums_and_products(kind, data):
    x = data.draw(INPUTS[kind])
    axis, initial = data.draw(st.none() | axes(x.host.ndim)), data.draw(st.booleans())
    standard = f"cumulative_{kind}"
    agree(lambda xp, a: getattr(a, f"cum{kind}")(axis), x)
    agree(lambda xp, a: getattr(xp, standard)(a, axis=axis, include_initial=initial), x)


@examples(2, 150)
@given(twins(shapes(1, 3, (*SIDES, 0)), REAL_TYPES, edge_values), st.data())
def test_sorting(x, data):
    axis = data.draw(st.none() | axes(x.host.ndim))
    name = data.draw(st.sampled_from(["sort", "argsort"]))
    agree(lambda xp, a: getattr(xp, name)(a, axis=axis, stable=True), x)


def test_sorting_downward_and_in_place():
    x = vkern.asarray([1, 3, 1, 2], "float32")
    assert vkern.argsort(x, descending=True).tolist() == [1, 3, 0, 2]
    assert x[::-1].sort() is None
    assert x.tolist() == [3, 2, 1, 1]


@examples(0, 80)
@given(twins(shapes(1, 3, SIDES), [np.float32, np.float64, np.int32]), st.data())
def test_quantiles(x, data):
    axis, keepdims = data.draw(reduced_axes(x.host.ndim)), data.draw(st.booleans())
    assume(axis != ())
    levels = data.draw(st.sampled_from([0.3, [0.0, 0.75], [[1.0], [0.5]], 1.5]))

    def code(xp, a):
        found = xp.quantile(a, levels, axis=axis, keepdims=keepdims)
        return found.astype(np.median(a).dtype) if xp is np else found

    agree(code, x, ulps=4, scale=3)


def test_median_and_percentile():
    agree(lambda xp: (xp.median([[4.0, 1, 2, 9]], axis=1), xp.percentile([[4.0, 1, 2, 9]], 25, 1)))


def test_infinities_are_values_to_medians_and_percentiles():
    x = vkern.asarray([[1, 2, np.inf], [-np.inf, -np.inf, 0]], "float32")
    assert vkern.median(x, 1).tolist() == [2, -np.inf]
    assert vkern.percentile(x[0], [0, 50, 75, 100]).tolist() == [1, 2, np.inf, np.inf]


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "cumsum", "cumprod"])
def test_totals_are_kept_in_a_wider_out(name):
    def code(xp):
        out = xp.zeros(2 if name.startswith("cum") else (), "float32")
        return getattr(xp, name)(xp.asarray([2**15, 2**15 + 32], "float16"), out=out)

    agree(code)


def test_the_variance_of_complex_numbers_is_computed_in_the_given_precision():
    agree(lambda xp: xp.var(xp.asarray([2.0**70, -(2.0**70)], "complex64"), dtype="float64"))


def test_a_sorter_has_the_length_of_its_table():
    agree(lambda xp: xp.searchsorted([3, 1, 2], 2, sorter=[1, 2]))


@examples(0, 50)
@given(twins(shapes(0, 2, (*SIDES, 0)), [np.float32, np.int64, np.bool_]))
def test_unique(x):
    agree(lambda xp, a: (xp.unique(a), xp.unique_all(a), xp.sort(xp.unique_values(a))), x)
    agree(lambda xp, a: (xp.unique_counts(a), xp.unique_inverse(a)), x)


def test_unique_and_searchsorted_with_nan():
    values = np.float32([np.nan, 1, np.nan, 1])
    agree(lambda xp: (xp.unique(values), xp.unique_counts(values)))
    agree(lambda xp: xp.searchsorted(xp.sort(values)[1:], values, "right"))


@examples(0, 40)
@given(
    twins(shapes(1, 1, (*SIDES, 0)), [np.float32], edge_values),
    twins(shapes(0, 2), [np.float32, np.int32], edge_values),
    st.sampled_from(["left", "right"]),
)
def test_searchsorted(table, values, side):
    agree(lambda xp, a, v: xp.searchsorted(a, v, side, sorter=xp.argsort(a)), table, values)


@examples(3, 150)
@given(shapes(0, 1), shapes(3, 3), st.data())
def test_matmul(batch, lengths, data):
    m, k, n = lengths
    a = data.draw(twins(shapes_within(batch).map(lambda s: (*s, m, k)) | st.just((k,))))
    b = data.draw(twins(st.sampled_from([(*batch, k, n), (k,), (k + 1, n)])))
    agree(lambda xp, a, b: a @ b, a, b)


@examples(2, 120)
@given(shapes(0, 2), shapes(0, 2), shapes(0, 1), st.data())
def test_tensordot(left, summed, right, data):
    a, b = data.draw(twins(left + summed)), data.draw(twins(summed + right))
    pairs = (list(range(len(left), a.host.ndim))[::-1], list(range(len(summed)))[::-1])
    axes = data.draw(st.sampled_from([len(summed), pairs]))
    agree(lambda xp, a, b: xp.tensordot(a, b, axes=axes), a, b)


@pytest.mark.parametrize("name", ["dot", "vecdot", "vdot", "outer"])
@examples(1, 40)
@given(twins((3, 3)), twins(st.sampled_from([(3, 3), (3,), (2, 3, 3), (2,)])))
def test_other_products(name, a, b):
    agree(lambda xp, a, b: getattr(xp, name)(a, b), a, b)


def test_matmul_in_place_and_split(rng):
    host = rng.integers(-3, 4, (4, 4)).astype(np.float32)
    x = same = vkern.asarray(host)
    assert_matches(vkern.matmul(x, x, precision="split"), host @ host)
    x @= x
    assert x is same
    assert_matches(x, host @ host)
    with pytest.raises(ValueError, match="precision"):
        vkern.matmul(x, x, precision="half")
