import math

import numpy as np
import pytest
import torch
from tensors import DTYPES, PLACES, Foreign, fetch, put, rounded

import libmonitor


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("place", PLACES)
def test_each_reduction_matches_numpy_on_the_tensors_device(place, dtype):
    stored = rounded(np.random.default_rng(3).normal(2, 3, (5, 33, 7)), dtype)
    stored[1, 2, 3] = math.nan
    tensor, exact = put(stored, place), stored.astype(np.float64)
    for axis in (None, 0, 1, -1):
        for name, options in (("argmax", {}), ("argmin", {}), ("var", {}), ("std", {"ddof": 1})):
            found = getattr(libmonitor, name)(tensor, axis=axis, **options)
            expected = getattr(np, name)(exact, axis=axis, **options)
            assert found.__dlpack_device__() == tensor.__dlpack_device__()
            np.testing.assert_allclose(
                fetch(found), np.float64(expected), 1e-5, err_msg=f"{name} {axis}", strict=True
            )


@pytest.mark.parametrize("place", PLACES)
def test_numbers_that_broke_other_tools(place):
    assert float(libmonitor.var(put(rounded([2281.5, 2281.25]), place), ddof=1)) == 0.03125
    for values in ([3, math.nan, 1, 5], [1, 3, 1, 3, 1], [-3, -1, -7]):
        assert int(libmonitor.argmax(put(rounded(values), place))) == 1


def test_several_axes_and_kept_ones_are_numpys():
    values = np.random.default_rng(4).normal(size=(3, 4, 5)).transpose(2, 0, 1)
    for axis in ((0, 2), (), np.int64(1), None):
        expected = values.var(axis, keepdims=True)
        np.testing.assert_allclose(libmonitor.var(values, axis, keepdims=True), expected, 1e-12, strict=True)
    assert libmonitor.argmax(np.ones((0, 3)), axis=1).shape == (0,)


@pytest.mark.parametrize("make", [np.array, torch.tensor, lambda values: Foreign(np.array(values))])
def test_numpy_and_pytorch_take_every_result(make):
    tensor = make([[1.0, 5.0], [3.0, 1.0]])
    for take in (np.from_dlpack, torch.from_dlpack):
        assert take(libmonitor.argmax(tensor, axis=0)).tolist() == [1, 0]
        assert take(libmonitor.argmin(tensor)).tolist() == 0
        assert take(libmonitor.std(tensor, axis=1)).tolist() == [2, 1]


def test_a_variance_of_float16_does_not_overflow():
    found = libmonitor.var(torch.tensor([-6e4, 6e4], dtype=torch.float16, requires_grad=True))
    assert (found.dtype, found.item()) == (torch.float32, pytest.approx(3.6e9))


@pytest.mark.parametrize(
    ("shape", "axis", "error", "cause"),
    [
        ((2, 2), 2, ValueError, "no axis 2"),
        ((2, 2), (0, -2), ValueError, "given twice"),
        ((2, 2), 1.0, TypeError, "integer"),
        ((0, 2), 0, ValueError, "the (input|axes)"),
    ],
)
def test_a_bad_axis_is_refused(shape, axis, error, cause):
    with pytest.raises(error, match=cause):
        libmonitor.argmax(np.ones(shape), axis)
