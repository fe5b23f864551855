import math

import numpy as np
import pytest
import torch
from tensors import DTYPES, PLACES, fetch, put, rounded

import libmonitor


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("place", PLACES)
def test_the_checks_tell_nan_from_infinity(place, dtype):
    clean = put(rounded(np.ones(1001)), place)
    for last in (1, math.nan, -math.inf):
        stored = rounded([*range(200), last], dtype)
        tensors = [clean, None, put(stored, place)]
        assert libmonitor.has_nan(tensors) is bool(np.isnan(stored).any())
        assert libmonitor.has_nan_or_inf(tensors) is (last != 1)
    assert libmonitor.has_nan_or_inf([]) is False


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("place", [place for place in PLACES if "jax" not in str(place)])
def test_unscaling_multiplies_in_place_and_flags_the_products(place, dtype):
    tensor = put(rounded([8, -16, 0], dtype), place)
    assert libmonitor.unscale_([tensor], 0.25) is False
    assert fetch(tensor).tolist() == [2, -4, 0]
    assert libmonitor.unscale_(tensor, put(rounded(0.5, dtype), place)) is False
    assert fetch(tensor).tolist() == [1, -2, 0]
    assert libmonitor.unscale_(tensor, 1e308) is True


@pytest.mark.parametrize("place", ["torch", pytest.param("torch-gpu", marks=pytest.mark.gpu)])
def test_the_flag_can_stay_on_the_device(place):
    flag, tensor = put(rounded(7), place), put(rounded([1, 6e4], "float16"), place)
    assert libmonitor.has_nan_or_inf(tensor, out=flag) is flag
    assert flag.item() == 0
    assert libmonitor.unscale_(tensor, 2, out=flag).item() == 1
    assert libmonitor.has_nan([], out=flag).item() == 0
    with pytest.raises(ValueError, match="out: it must be one float32"):
        libmonitor.has_nan(tensor, out=flag.double())


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_unscaling_and_clipping_a_models_gradients_matches_pytorch(device):
    torch.manual_seed(0)
    parameters = list(torch.nn.Linear(5, 3, device=device).parameters())
    for parameter in parameters:
        parameter.grad = torch.randn_like(parameter)
    scaled = [parameter.grad * 1024 for parameter in parameters]
    norm = torch.nn.utils.clip_grad_norm_(parameters, 0.5)
    expected = [parameter.grad for parameter in parameters]
    for parameter, gradient in zip(parameters, scaled, strict=True):
        parameter.grad = gradient
    group = libmonitor.Group(["weight", "bias", "frozen"], [*parameters, torch.ones(2)], read_grad=True)
    libmonitor.unscale_and_clip_(group, loss_scale=1024, grad_norm=norm, max_norm=0.5)
    torch.testing.assert_close(scaled, expected)


def test_nothing_is_written_when_one_tensor_is_read_only():
    first, fixed = np.ones(2), np.ones(2)
    fixed.flags.writeable = False
    for second in (fixed, put(rounded([1]), "jax"), np.float32(1)):
        with pytest.raises(ValueError, match="tensor 1: it is read-only"):
            libmonitor.unscale_([first, second], 0.5)
    assert first.tolist() == [1, 1]
