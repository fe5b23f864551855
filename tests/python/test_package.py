import subprocess

from libmonitor import _native


def test_the_module_needs_no_cpp_runtime_and_no_framework():
    listing = subprocess.run(["ldd", _native.__file__], check=True, stdout=subprocess.PIPE, text=True).stdout
    libraries = {line.split()[0].split(".so")[0] for line in listing.splitlines()}
    assert "libmonitor" in libraries
    assert not libraries & {"libstdc++", "libgcc_s", "libtorch", "libcudart", "libcuda"}
