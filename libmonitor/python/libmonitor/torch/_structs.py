"""The C API's structs in a device's memory, with their fields as tensors."""

from collections.abc import Mapping

import torch
from torch import Tensor

from libmonitor import _native


def field(struct: Tensor, fields: Mapping[str, tuple[int, str]], name: str) -> Tensor:
    offset, dtype_name = fields[name]
    dtype = getattr(torch, dtype_name)
    return struct[offset : offset + dtype.itemsize].view(dtype)[0]


class DeviceVerdict:
    """A step's verdict. The scan writes it in stream order, so reading a field needs no synchronisation."""

    def __init__(self, device: torch.device) -> None:
        self.struct = torch.zeros(_native.VERDICT_BYTES, dtype=torch.uint8, device=device)
        self.grad_norm = field(self.struct, _native.VERDICT_FIELDS, "grad_norm")
        self.found_inf = field(self.struct, _native.VERDICT_FIELDS, "found_inf")
        self.loss_scale = field(self.struct, _native.VERDICT_FIELDS, "loss_scale")
        self.grad_scale = field(self.struct, _native.VERDICT_FIELDS, "grad_scale")
        self.non_finite_count = field(self.struct, _native.VERDICT_FIELDS, "non_finite_count").view(
            torch.int64
        )
