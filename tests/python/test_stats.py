import math
import pickle
import weakref

import numpy as np
import pytest
import torch
from tensors import DTYPES, PLACES, Foreign, put, rounded

import libmonitor

NAN, INF = math.nan, math.inf


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("place", PLACES)
def test_every_field_matches_numpy(place, dtype):
    stored = rounded(np.random.default_rng(1).gamma(2, 3, (37, 101)) - 4, dtype)
    stored[0, 5], stored[3, 3] = 0, NAN
    found = libmonitor.stats(put(stored, place))

    flat = stored.astype(np.float64).ravel()
    finite = flat[np.isfinite(flat)]
    standard = (finite - finite.mean()) / finite.std()
    assert (found.count, found.nan_count, found.first_non_finite) == (flat.size, 1, 306)
    assert (found.pos_inf_count, found.neg_inf_count, found.zero_count) == (0, 0, (flat == 0).sum())
    assert (found.min, found.max, found.abs_max) == (finite.min(), finite.max(), abs(finite).max())
    assert (found.argmin, found.argmax) == (np.nanargmin(flat), np.nanargmax(flat))
    assert found.abs_argmax == np.nanargmax(abs(flat))
    assert (found.mean, found.variance, found.std) == pytest.approx(
        (finite.mean(), finite.var(), finite.std()), 1e-5
    )
    assert (found.l1_norm, found.l2_norm) == pytest.approx((abs(finite).sum(), np.linalg.norm(finite)), 1e-6)
    assert (found.skewness, found.kurtosis) == pytest.approx(
        ((standard**3).mean(), (standard**4).mean() - 3), 1e-3
    )

    edges, counts = found.histogram
    just_inside = finite[finite != 0] * (1 + 1e-15)  # a bin includes its edge nearer zero
    assert counts == np.histogram(just_inside, edges)[0].tolist()
    for fraction in (0, 0.1, 0.5, 0.99, 1):
        quantile = found.quantile(fraction)
        assert quantile.low <= np.quantile(finite, fraction) <= quantile.high
        assert quantile.high - quantile.low <= abs(quantile.value) / 4


@pytest.mark.parametrize("place", PLACES)
def test_a_list_whose_values_fill_most_bins_keeps_every_histogram(place):
    powers = np.exp2(np.linspace(-120, 120, 4000))
    stored = rounded(np.concatenate([powers, -powers]))
    for found in libmonitor.stats([put(stored, place) for _ in range(5)]):
        counts = np.array(found.histogram.counts)
        assert counts.sum() == 8000
        assert np.count_nonzero(counts) > 3800


@pytest.mark.parametrize("place", PLACES)
def test_numbers_that_broke_other_tools(place):
    def scan(values, dtype="float32"):
        return libmonitor.stats(put(rounded(values, dtype), place))

    mixed = scan([1, 2, NAN, INF, -INF])
    assert (mixed.nan_count, mixed.pos_inf_count, mixed.neg_inf_count, sum(mixed.histogram.counts)) == (
        1,
        1,
        1,
        2,
    )
    only_nan = scan([NAN])
    assert (only_nan.histogram, only_nan.mean, only_nan.argmax, only_nan.quantile(0.5)) == (
        ([], []),
        None,
        None,
        None,
    )
    single = scan([1e16])
    assert single.histogram.counts == [1]
    assert single.histogram.edges[0] <= 1e16 < single.histogram.edges[1]
    assert single.skewness is None
    ends = scan([-30000, 35504], "float16").histogram.counts
    assert (ends[0], ends[-1], sum(ends)) == (1, 1, 2)
    assert scan([1e20] * 100).l2_norm == pytest.approx(1e21)
    assert scan([1e-25] * 1000).l2_norm == pytest.approx(math.sqrt(1000) * 1e-25, abs=0, rel=1e-6)
    assert scan([256] * 5, "float16").l2_norm == pytest.approx(256 * math.sqrt(5))
    assert [scan(each).argmax for each in ([3, NAN, 1, 5], [1, 3, 1, 3, 1], [-3, -1, -7])] == [3, 1, 1]
    assert scan([1e-40, 1]).subnormal_count == 1


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
class TestTorch:
    def test_a_bin_counts_past_float32s_integers(self, device):
        assert libmonitor.stats(torch.ones(20_000_000, device=device)).histogram.counts == [20_000_000]

    def test_e4m3_has_a_nan_and_no_infinity(self, device):
        bits = torch.tensor([0x78, 0x7E, 0x7F], dtype=torch.uint8, device=device)
        found = libmonitor.stats(bits.view(torch.float8_e4m3fn))
        assert (found.min, found.max, found.nan_count, found.pos_inf_count) == (256, 448, 1, 0)

    @pytest.mark.parametrize("offset", [1, 3])
    def test_a_view_reads_nothing_outside_itself(self, device, offset):
        whole = torch.full((300,), NAN, dtype=torch.float16, device=device)
        view = whole[offset:-2].fill_(1)
        assert libmonitor.stats(view).l1_norm == len(view)
        assert not libmonitor.has_nan(view)

    def test_any_layout_is_as_its_contiguous_copy(self, device):
        values = torch.randn(4, 6, 5, 8, generator=torch.Generator().manual_seed(2)).to(device)
        gaps = values.clone()
        gaps[..., 1::2] = NAN
        channels_last = values.to(memory_format=torch.channels_last)
        for view in (values.transpose(0, 3), channels_last, gaps[..., ::2], values[0, 0, 0].expand(3, 8)):
            found, copy = libmonitor.stats([view, view.contiguous()])
            assert (found.nan_count, found.argmax, found.histogram) == (0, view.argmax(), copy.histogram)
            assert found.l2_norm == pytest.approx(view.double().norm().item())

    def test_a_list_gives_a_list(self, device):
        found = libmonitor.stats([torch.ones(count, device=device) for count in (4, 0, 0, 9)])
        assert [each.l2_norm for each in found] == [2, 0, 0, 3]
        many = torch.arange(5000.0, device=device).repeat_interleave(16).split(16)
        assert [each.mean for each in libmonitor.stats(many)] == list(range(5000))

    def test_a_tensor_may_require_grad(self, device):
        parameter = torch.nn.Parameter(torch.full((4,), 2.0, device=device))
        assert [each.l2_norm for each in libmonitor.stats([parameter, parameter * 2])] == [4, 8]

    def test_a_pytorch_without_the_exchange_api_is_read_too(self, device):
        older = type("Older", (torch.Tensor,), {"__dlpack_c_exchange_api__": None})
        tensor = torch.arange(6.0, device=device, requires_grad=True)[1::2].as_subclass(older)
        assert libmonitor.stats(tensor).l1_norm == 9

    def test_a_list_may_mix_frameworks_and_devices(self, device):
        tensor = torch.full((2,), 3.0, device=device)
        found = libmonitor.stats([np.ones(2), None, tensor, np.float32(5), Foreign(tensor + 1)])
        assert [each and each.mean for each in found] == [1, None, 3, 5, 4]


def test_numpy_arrays_may_be_read_only_or_reversed():
    values = np.arange(12.0).reshape(3, 4)[::-1, ::-2]
    values.flags.writeable = False
    found = libmonitor.stats(values)
    assert (found.argmax, found.argmin, found.l1_norm) == (0, 5, values.sum())


def test_a_result_pickles_and_holds_no_tensor():
    values = np.arange(5.0)
    found, alive = libmonitor.stats(values), weakref.ref(values)
    del values
    assert alive() is None
    assert pickle.loads(pickle.dumps(found)).quantile(1).value == 4
    assert libmonitor.stats([]) == []


class Wrapper(torch.Tensor):
    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        raise NotImplementedError


@pytest.mark.parametrize(
    ("make", "error", "cause"),
    [
        (lambda: 3.0, TypeError, "expected a DLPack tensor or a list of them, not float"),
        (lambda: [np.ones(1), 2.0], TypeError, "tensor 1: its type is float"),
        (lambda: np.arange(3), TypeError, "integers or booleans"),
        (lambda: torch.ones(2, dtype=torch.complex64), TypeError, "complex"),
        (lambda: torch.ones(2).to(torch.float8_e4m3fnuz), TypeError, "unsupported format"),
        (lambda: torch.tensor([1j, 2j]).conj(), TypeError, "resolve_conj"),
        (lambda: torch.tensor([1j, 2j]).conj().imag, TypeError, "resolve_neg"),
        (lambda: np.ones(2, ">f4"), TypeError, "byte order"),
        (lambda: np.ma.array([1.0, NAN], mask=[0, 1]), TypeError, "MaskedArray"),
        (lambda: np.ones((1,) * 9), ValueError, "rank is 9"),
        (lambda: torch.eye(2).to_sparse(), TypeError, "DLPack cannot describe it"),
        (lambda: torch.ones(2, device="meta"), (TypeError, ValueError), "the tensor"),
        (lambda: torch.Tensor._make_wrapper_subclass(Wrapper, (4,), (1,), 2), TypeError, "Wrapper"),
    ],
)
def test_bad_input_is_refused_with_its_cause(make, error, cause):
    with pytest.raises(error, match=cause):
        libmonitor.stats(make())
