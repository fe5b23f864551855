"""One real job under torchrun, on two daemons, against the same model in one process."""

import math
import shutil

import pytest
import torch
from deployment_support import alerting
from job_model import BAD_AT, BAD_STEP, BAD_TENSOR, MAX_NORM, STEPS, Model, layers, loss_of, optimizer_for
from job_support import Job, ask

from libmonitor.torch import GradScaler

SKIPPING_ONE = [step != BAD_STEP for step in range(STEPS)]


# On a GPU two ranks share it, through gloo, since NCCL refuses that.
@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def job(request, tmp_path_factory):
    with Job(
        tmp_path_factory.mktemp("job"), request.param, 2 if request.param == "cpu" else 1
    ).running() as started:
        yield started


def alone(device, max_norm=math.inf, skipped=None):
    """Each step's loss and gradients in one process, which has no monitor."""
    model = Model().to(device)
    optimizer = optimizer_for(model)
    for step in range(STEPS):
        loss = loss_of(model, step, device)
        loss.backward()
        yield loss.item(), {name: each.grad.double().cpu() for name, each in model.named_parameters()}
        torch.nn.utils.clip_grad_norm_(model.parameters(), max_norm)
        if step != skipped:
            optimizer.step()
        optimizer.zero_grad()


def norm_of(gradients):
    return math.hypot(*(each.norm().item() for each in gradients.values()))


def alerts_of(job, name):
    return {row["rule"]: row for row in job.ask("alerts", name)}


def test_the_ranks_of_both_nodes_are_one_run_and_each_node_has_one_daemon(job):
    runs = job.ask("runs")
    assert sorted(row["name"] for row in runs) == sorted(name for name in job.seen[0] if "-plain" not in name)
    assert {(row["job"], row["rank_count"]) for row in runs} == {("test", job.world)}
    ranks = job.ask("ranks", "fsdp")
    assert [row["rank"] for row in ranks] == list(range(job.world))
    assert all(row["device"].startswith("GPU-" if job.device == "cuda" else "cpu") for row in ranks)
    for history in job.histories:
        assert len(ask(history, "status")[0]["runs"]) == job.world // 2
        assert {row["complete"] for row in ask(history, "steps", "fsdp")} == {False}
    if job.device == "cuda":
        assert job.ask("steps", "fsdp")[-1]["placement"] == "daemon"


@pytest.mark.parametrize("name", ["ddp", "fsdp", "hybrid", "tensor", "fsdp-tensor"])
def test_figures_equal_those_of_one_process(job, name):
    if name not in job.seen[0]:
        pytest.skip("it takes four ranks")
    losses, gradients = zip(*alone(job.device, MAX_NORM if "tensor" in name else math.inf), strict=True)
    steps = job.ask("steps", name)
    assert [row["grad_norm"] for row in steps] == pytest.approx(list(map(norm_of, gradients)), rel=1e-5)
    assert [row["loss"] for row in steps] == pytest.approx(losses, rel=1e-5)
    assert all(row["complete"] for row in steps)
    tensors = {row["name"]: row for row in job.ask("tensors", name)}
    assert tensors.keys() == gradients[-1].keys()
    for tensor, values in gradients[-1].items():
        row = tensors[tensor]
        assert (row["shape"], row["count"]) == (list(values.shape), values.numel())
        assert (row["argmin"], row["argmax"]) == (values.argmin(), values.argmax())
        figures = values.norm().item(), values.std(correction=0).item(), values.abs().max().item()
        assert (row["l2_norm"], row["std"], row["abs_max"]) == pytest.approx(figures, rel=1e-4)
        assert sum(row["histogram"]["counts"]) + row["zero_count"] == values.numel()
    assert [row for row in job.ask("alerts", name) if row["severity"] != "info"] == []
    for seen in job.seen:
        assert seen[name]["norms"] in ([], pytest.approx([row["grad_norm"] for row in steps], rel=1e-12))


@pytest.mark.parametrize("name", ["ddp", "fsdp"])
def test_watching_changes_no_weight_and_adds_no_collective_and_the_scaler_adds_one(job, name):
    for seen in job.seen:
        plain = seen[f"{name}-plain"]
        assert seen[name]["weights"] == plain["weights"]
        assert seen[name]["collectives"] == plain["collectives"] > 0
        assert seen[f"{name}-inf"]["collectives"] == plain["collectives"] + STEPS


@pytest.mark.parametrize(("name", "words"), [("ddp-inf", "it began on"), ("fsdp-inf", "held by")])
def test_an_infinity_on_one_rank_is_named_and_all_ranks_skip(job, name, words):
    norms = [norm_of(gradients) for _, gradients in alone(job.device, MAX_NORM, BAD_STEP)]
    norms[BAD_STEP] = math.nan
    for seen in job.seen:
        assert seen[name]["moved"] == SKIPPING_ONE
        assert seen[name]["norms"] == pytest.approx(norms, rel=1e-5, nan_ok=True)
        assert seen[name]["scales"] == [1024] * BAD_STEP + [512] * (STEPS - BAD_STEP)
    assert [not row["skipped"] for row in job.ask("steps", name)] == SKIPPING_ONE

    guilty = job.world - 1
    culprit = f"{BAD_TENSOR}, the first at {list(BAD_AT)}; {words} rank {guilty}"
    alert = alerts_of(job, name)["rank-non-finite"]
    assert (alert["step"], alert["rank"], alert["tensor"]) == (BAD_STEP, guilty, BAD_TENSOR)
    assert culprit in alert["message"]
    assert culprit in job.ask("scale", name)[0]["reason"]
    assert f"rank {guilty}" in str(job.ask("explain", name, f"--step={BAD_STEP}"))
    damaged = [any(each["non_finite_steps"] for each in row["buckets"]) for row in job.ask("ranks", name)]
    assert damaged == [rank == guilty for rank in range(job.world)]


def test_a_daemon_that_is_stopped_and_killed_changes_no_weight_and_loses_no_step(job):
    for seen in job.seen:
        assert seen["fsdp-killed"]["weights"] == seen["fsdp-inf"]["weights"]
    disturbed, calm = (
        [(row["grad_norm"], row["complete"]) for row in job.ask("steps", name)]
        for name in ("fsdp-killed", "fsdp-inf")
    )
    assert disturbed == calm


def test_the_stages_of_a_pipeline_all_count(job):
    if job.world < 4:
        pytest.skip("gloo does not send CUDA tensors")
    model = layers()
    model(torch.ones(4, 3)).square().mean().backward()
    norm = norm_of({name: each.grad for name, each in model.named_parameters()})
    assert job.ask("steps", "pipeline")[0]["grad_norm"] == pytest.approx(norm, rel=1e-5)
    assert [seen["pipeline"] for seen in job.seen] == pytest.approx([norm] * 4, rel=1e-5)


def test_the_scaler_sums_a_partial_gradient_first(job):
    if job.world < 4:
        pytest.skip("it takes four ranks")
    assert (
        [seen["partial"] for seen in job.seen]
        == [job.ask("steps", "partial")[0]["grad_norm"]] * 4
        == [20] * 4
    )


def test_a_corrupted_replica_is_named(job):
    alert = alerts_of(job, "ddp-corrupt")["replicas-differ"]
    assert (alert["step"], alert["tensor"]) == (STEPS - 1, "down.weight")
    assert [row["criticals"] for row in job.ask("runs") if row["name"] == "ddp-corrupt"] == [1]
    assert alert["rank"] == (1 if job.world > 2 else None)  # two cannot outvote each other


def test_a_rank_whose_norm_stands_apart_is_named(job):
    alert = alerts_of(job, "ddp-loud")["rank-norm-outlier"]
    assert (alert["step"], alert["rank"]) == (BAD_STEP + 2, job.world - 1)


def test_prometheus_and_alertmanager_fire_the_shipped_rule(job, tmp_path):
    with alerting(tmp_path, job.ports) as stack:
        fired = stack.await_alerts("RankNonFinite", "ddp-inf")
        assert [each["labels"]["rank"] for each in fired] == [str(job.world - 1)]
        for expression, result in stack.dashboard_results(run="ddp-inf", job_id="test"):
            assert result, expression


def test_any_node_reads_the_whole_job_from_a_shared_folder(job):
    job.finish()
    home = job.folder / "home"
    home.mkdir()
    files = [file for history in job.histories for file in history.glob("*.db")]
    assert len({file.name for file in files}) == len(files)
    for file in files:
        shutil.copy(file, home)
    try:
        assert {row["state"] for row in ask(home, "runs")} == {"finished"}
        assert ask(home, "steps", "fsdp-inf") == job.ask("steps", "fsdp-inf")
    finally:
        ask(home, "stop")


@pytest.mark.gpu
def test_the_verdict_passes_through_nccl_without_a_wait_on_the_host(monkeypatch):
    monkeypatch.setenv("NCCL_SOCKET_IFNAME", "lo")
    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        model = Model().cuda()
        optimizer = optimizer_for(model, fused=True)
        scaler = GradScaler(model, 1024.0, process_group=torch.distributed.group.WORLD, placement="daemon")
        for step, (_, gradients) in enumerate(alone("cuda")):
            scaler.scale(loss_of(model, step, "cuda")).backward()
            torch.cuda._sleep(500_000_000)
            slept = torch.cuda.current_stream().record_event()
            scaler.step(optimizer)
            scaler.update()
            assert step < 3 or not slept.query()  # the first steps load kernels
            assert scaler.grad_norm.item() == pytest.approx(norm_of(gradients), rel=1e-4)
            optimizer.zero_grad()
        assert torch.distributed.group.WORLD._get_sequence_number_for_group() == STEPS
        scaler.run.close()
    finally:
        torch.distributed.destroy_process_group()
