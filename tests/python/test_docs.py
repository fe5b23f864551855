"""The README and docs/: links resolve, configs are valid, and snippets run or at least compile."""

import os
import re
import shutil
import subprocess
import types
from pathlib import Path

import numpy as np
import pytest

import libmonitor

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)

pytestmark = pytest.mark.skipif(not (ROOT / "docs").is_dir(), reason="a bundle has no docs")


def blocks(*languages):
    """Each page's name with the text of each such block."""
    found = ((page.stem, *block) for page in PAGES for block in FENCE.findall(page.read_text()))
    return [(page, text) for page, language, text in found if language in languages]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_and_anchors_resolve():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", FENCE.sub("", page.read_text())):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in readme] == []


def test_configs_are_valid(tmp_path, monitorctl):
    (tmp_path / "url").write_text("http://127.0.0.1:1/never-asked")
    assert blocks("yaml")
    for _, text in blocks("yaml"):
        (tmp_path / "config.yaml").write_text(text.replace("~/.config/slack-url", "url"))
        assert monitorctl("check-config", tmp_path / "config.yaml")


def test_the_pages_have_every_command_and_rule(monitorctl):
    usage = subprocess.run(["monitorctl", "--help"], capture_output=True, text=True, check=True).stdout
    commands = re.findall(r"^  ([a-z-]+) ", usage.partition("SUBCOMMANDS")[2], re.M)
    rules = [row["name"] for row in monitorctl("check-config", ROOT / "configs/default.yaml")]
    text = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("monitorctl", "alerts", "distributed"))
    assert "replay" in commands
    assert [name for name in commands + rules if not re.search(rf"`{name}[` ]", text)] == []


def test_the_readers_commands_run(tmp_path):
    for name, ranks, steps in (("gpt", 1, (1200, 1500)), ("demo", 1, (0,)), ("llama", 4, (0,))):
        runs = [libmonitor.Run(name, job="docs", rank=rank, world_size=ranks) for rank in range(ranks)]
        for run in runs:
            for step in steps:
                run.step({"w": np.ones(4, np.float32)}, loss=1, step=step)
            run.close()
    lines = [line.removeprefix("./dev exec ") for _, text in blocks("sh") for line in text.splitlines()]
    lines = [line.partition("&&")[0] for line in lines if line.startswith(("monitorctl", "socket=", "curl"))]
    lines = [line for line in lines if "--connect" not in line]  # the sockets of other machines
    lines = [line for line in lines if all(shutil.which(tool) for tool in re.findall("jq|curl", line))]
    assert len(lines) > 10
    subprocess.run(
        ["bash", "-exo", "pipefail", "-c", "\n".join(lines)], cwd=tmp_path, check=True, timeout=120
    )


def python_context(device):
    """What the snippets take to be there."""
    torch = pytest.importorskip("torch")

    class Model(torch.nn.Linear):
        def forward(self, input_ids):
            return types.SimpleNamespace(loss=super().forward(input_ids).mean())

    model = Model(2, 2, device=device)
    x = torch.arange(4.0, device=device)
    return {
        "libmonitor": libmonitor,
        "torch": torch,
        "model": model,
        "optimizer": torch.optim.SGD(model.parameters(), lr=0.1),
        "loader": [{"input_ids": x.view(2, 2)}] * 3,
        "batches": range(3),
        "lr": 0.1,
        "x": x,
        "loss_and_gradients": lambda _: (1.0, {"w": x}),
        "scaled_gradients": lambda _, scale: (1.0, {"w": x * scale}),
        "apply": lambda *_: None,
        "fully_shard": lambda module: module,
    }


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_python_snippets_run(device):
    for page, text in blocks("python"):
        if "MonitorCallback" in text:  # slow to import, and callbacks_test.py has the same calls
            compile(text, page, "exec")
            continue
        exec(compile(text, page, "exec"), python_context(device))


CPP_CONTEXT = """
#include <monitor/kernels.h>
#include <monitor/kernels.hpp>
#include <monitor/monitor.hpp>
struct CUstream_st* stream;
using cudaStream_t = CUstream_st*;
using ncclComm_t = struct ncclComm*;
enum { ncclChar, ncclDouble, ncclSum };
int ncclAllReduce(const void*, void*, size_t, int, int, ncclComm_t, cudaStream_t);
int ncclAllGather(const void*, void*, size_t, int, ncclComm_t, cudaStream_t);
int cudaStreamSynchronize(cudaStream_t);
void backward(...), optimize(...), descend(...);
ncclComm_t comm, communicator;
monitor::Scaler* scaler;
monitor::Verdict* verdict;
extern monitor::Run run;
int steps, rank;
double lr, learning_rate;
float *device_loss, *fc_grad, *flat, *bias, *rows;
monitor::Verdict* device_verdict;
namespace trainer {
std::vector<monitor::Tensor> gradients;
monitor_device gpu;
struct { cudaStream_t stream(); } device;
struct { float* loss; } model;
}
namespace library {
using namespace monitor::kernels;
Device gpu, device;
TensorView my_shard;
std::vector<MutableView> gradients, masters, weights, momenta;
std::size_t channels, ranks;
void *data, *first, *second;
float *found_inf, *inverse_scale, *loss_scale, *means, *deviations;
std::int64_t* tokens;
Statistics *mine, *all;
MutableView variances;
TensorScan left, right;
Context context;
}
"""
# Where one word means different things on two pages.
CPP_CONTEXT_OF = {
    "kernels": "std::span<const TensorView> tensors; std::span<std::byte> scratch, output;",
    "checks": "std::vector<monitor::Tensor> tensors;",
    "reductions": "std::byte* scratch;",
}


@pytest.mark.skipif(not shutil.which(os.environ.get("CXX", "c++")), reason="there is no compiler")
def test_c_and_cpp_snippets_compile():
    source = CPP_CONTEXT
    for number, (page, text) in enumerate(blocks("c", "cpp")):
        text = re.sub(r"^#include.*", "", text, flags=re.M)
        functions, body = re.fullmatch(r"((?:int \w+\(.*?^}\n)?)(.*)", text, re.M | re.S).groups()
        space = "library" if page in ("kernels", "checks", "reductions", "assign") else "trainer"
        source += (
            f'namespace {space}::block{number} {{\n{CPP_CONTEXT_OF.get(page, "")}\n#line 1 "{page}.md"\n'
        )
        source += f"{functions}void snippet() {{{body}}}\n}}\n"
    includes = [f"-I{ROOT / folder}" for folder in ("", "libmonitor/include", "kernels/include")]
    command = [os.environ.get("CXX", "c++"), "-std=c++20", "-fsyntax-only", *includes, "-xc++", "-"]
    subprocess.run(command, input=source, text=True, check=True, timeout=300)
