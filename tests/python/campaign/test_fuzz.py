"""The targets of tests/fuzz: on seeds and past findings, and in the long form under libFuzzer."""

import os
import re
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from campaign_support import BUILD, LONG, SEED, SOURCE
from sanitizers import sanitized_build

# How many mutations of each seed the quick form tries. The last two write and read SQLite files.
MUTATIONS = {"journal": 100, "plan": 100, "config": 100, "query": 10, "blocks": 100, "session": 5, "file": 1}
SECONDS = int(os.environ.get("MONITOR_FUZZ_SECONDS", "55"))
LIMITS = ["-timeout=20", "-rss_limit_mb=1024", "-malloc_limit_mb=256"]
PROGRAM = "unbundled/monitor-fuzz"


def run(program, target, *arguments, **variables):
    # The histories are small, and most of the time would go into syncing them.
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as scratch:
        environment = {
            **os.environ,
            "MONITOR_FUZZ": target,
            "TMPDIR": scratch,
            "ASAN_OPTIONS": "handle_abort=1:quarantine_size_mb=32:malloc_context_size=5",
            "UBSAN_OPTIONS": "print_stacktrace=1",
            **variables,
        }
        command = [program, *map(str, arguments)]
        done = subprocess.run(command, env=environment, stderr=subprocess.PIPE, check=False)
    output = done.stderr.decode(errors="replace")
    assert done.returncode == 0, output[-6000:]
    return output


def corpus_for(program, target, folder):
    """Writing the seeds also checks that the product accepts each."""
    folder.mkdir()
    run(program, target, MONITOR_FUZZ_SEEDS=str(folder))
    for file in (SOURCE / "tests/fuzz/regressions" / target).glob("*"):
        shutil.copy(file, folder)
    return folder


@pytest.mark.parametrize("target", MUTATIONS)
def test_seeds_findings_and_their_mutations_break_nothing(target, tmp_path):
    if not (BUILD / PROGRAM).exists():
        pytest.skip("this build has no monitor-fuzz")
    files = sorted(corpus_for(BUILD / PROGRAM, target, tmp_path / "corpus").iterdir())
    run(BUILD / PROGRAM, target, SEED, MUTATIONS[target], *files)


@pytest.fixture(scope="module")
def fuzzing(tmp_path_factory):
    """Each target's output, to come. They run side by side."""
    if not LONG:
        pytest.skip("libFuzzer runs in the long campaign")
    build = sanitized_build("fuzz", "monitor-fuzz")
    corpora = tmp_path_factory.mktemp("corpora")

    def fuzz(target):
        corpus = corpus_for(build / PROGRAM, target, corpora / target)
        options = [f"-seed={SEED}", f"-max_total_time={SECONDS}", f"-artifact_prefix={build}/{target}-"]
        if target == "config":  # hardly any YAML survives several changes, or a random byte
            options += ["-mutate_depth=1", "-only_ascii=1"]
        return run(build / PROGRAM, target, corpus, *options, *LIMITS)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return {target: pool.submit(fuzz, target) for target in MUTATIONS}


@pytest.mark.parametrize("target", MUTATIONS)
def test_libfuzzer_finds_nothing(target, fuzzing, tally):
    output = fuzzing[target].result()
    accepted, inputs = map(int, re.search(r"^accepted (\d+) of (\d+)", output, re.MULTILINE).groups())
    first, last = (int(re.search(rf"{mark} +cov: (\d+)", output)[1]) for mark in ("INITED", "DONE"))
    tally("inputs", inputs)
    tally("of which the product accepted", accepted)
    tally("edges that the seeds and past findings reach", first)
    tally("edges reached in the end", last)
    assert last > first
    assert inputs / 100 < accepted < inputs, "the inputs should get past the first checks, and also meet them"
