"""The threaded tests under ThreadSanitizer, with the library, the daemon and its workers instrumented."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from campaign_support import LONG
from sanitizers import sanitized_build

PROGRAMS = ("e2e_test", "daemon_tests", "libmonitor_test", "threads_test")
# No report is suppressed.
LEFT_OUT = (
    "*- Gpu",
    # These race on purpose, as a faulty trainer would.
    "a trainer that ruins its shared memory*",
    "a tensor that is overwritten during a scan*",
    "real training ends with the same weights*",  # minutes of the demo's own arithmetic
    "the library shows only its C functions*",  # this one needs the sanitizer's runtime
)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Each program's result and the folder of its processes' reports, to come. They run side by side."""
    if not LONG:
        pytest.skip("ThreadSanitizer runs in the long campaign")
    build = sanitized_build("tsan", *PROGRAMS)
    folders = {program: tmp_path_factory.mktemp(program) for program in PROGRAMS}

    def run(program):
        environment = {**os.environ, "TSAN_OPTIONS": f"log_path={folders[program]}/report"}
        command = [build / "bin" / program, *(f"~{name}" for name in LEFT_OUT)]
        done = subprocess.run(command, env=environment, capture_output=True, timeout=1800, check=False)
        return done, folders[program]

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return {program: pool.submit(run, program) for program in PROGRAMS}


@pytest.mark.parametrize("program", PROGRAMS)
def test_no_thread_races_with_another(program, runs, tally):
    done, folder = runs[program].result()
    output = done.stdout.decode(errors="replace")
    reports = [file.read_text(errors="replace") for file in folder.iterdir()]
    assert not reports, reports[0]
    assert done.returncode == 0, output
    tally(
        "test cases, with no report from any process",
        int(re.search(r"(\d+) (test cases?\)|passed)", output)[1]),
    )
