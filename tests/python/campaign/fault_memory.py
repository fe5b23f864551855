"""Whether anything still holds a dead trainer's tensors."""

import ctypes

from campaign_support import read_proc

MIB = 1 << 20


class HostMemory:
    def __init__(self, rig):
        self.rig = rig

    def is_free(self):
        return not any("libmonitor-buffer" in read_proc(pid, "maps") for pid in self.rig.workers())


class GpuMemory:
    """Asks NVML, which needs no CUDA context, so that trainers can still be forked."""

    def __init__(self, rig):
        self.rig, self.nvml = rig, ctypes.CDLL("libnvidia-ml.so.1")
        assert self.nvml.nvmlInit_v2() == 0
        self.at_rest = self.used_bytes()

    def used_bytes(self):
        count, device, memory, used = ctypes.c_uint(), ctypes.c_void_p(), (ctypes.c_ulonglong * 3)(), 0
        assert self.nvml.nvmlDeviceGetCount_v2(ctypes.byref(count)) == 0
        for index in range(count.value):
            assert self.nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(device)) == 0
            assert self.nvml.nvmlDeviceGetMemoryInfo(device, memory) == 0
            used += memory[2]  # nvmlMemory_t is total, free, used
        return used

    def is_free(self):
        """A worker lingers with its own context, which with even one gradient would be above this."""
        return self.used_bytes() - self.at_rest < (768 if self.rig.workers() else 64) * MIB
