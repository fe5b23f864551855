"""Real training through the Hugging Face Trainer and Lightning."""

import pytest
import torch
from torch_support import (
    assert_same_weights,
    finite_or_none,
    loss_of,
    make_model,
    near,
    norm_of,
    on_each_device,
    sgd,
)

import libmonitor


@on_each_device
def test_the_trainer_records_unclipped_norms_and_its_loggers_get_them(device, tmp_path):
    import transformers

    from libmonitor.torch.transformers import MonitorCallback

    class Logger(transformers.TrainerCallback):
        def on_log(self, args, state, control, logs, **kwargs):
            if "loss" in logs:
                logged.append(dict(logs))

    def trained(*callbacks, checkpoint=None):
        torch.manual_seed(0)
        config = transformers.GPT2Config(n_layer=1, n_embd=16, n_head=2, vocab_size=32, n_positions=8)
        data = [{"input_ids": row, "labels": row} for row in torch.randint(32, (32, 8))]
        arguments = transformers.TrainingArguments(
            tmp_path,
            max_steps=4,
            save_steps=2,
            logging_steps=1,
            per_device_train_batch_size=2,
            gradient_accumulation_steps=2,
            max_grad_norm=0.01,
            use_cpu=device == "cpu",
            fp16=device == "cuda",
            report_to=[],
            disable_tqdm=True,
        )
        model = transformers.GPT2LMHeadModel(config)
        transformers.Trainer(model, arguments, train_dataset=data, callbacks=list(callbacks)).train(
            checkpoint
        )
        return model

    logged, monitor = [], MonitorCallback(f"trainer on {device}")
    model = trained(Logger(), monitor)  # in the order in which the Trainer puts TensorBoard and W&B
    steps = libmonitor.history(monitor.run)
    norms = near([finite_or_none(entry["grad_norm"]) for entry in logged], rel=1e-5)
    assert steps["step"] == [1, 2, 3, 4]
    assert steps["grad_norm"] == norms
    assert [finite_or_none(entry["monitor/grad_norm"]) for entry in logged] == norms
    assert steps["loss"] == pytest.approx([entry["loss"] for entry in logged], rel=1e-4)
    if device == "cpu":  # the GPU's embedding and attention gradients are not repeatable
        assert_same_weights(model, trained())

    trained(monitor, checkpoint=str(tmp_path / "checkpoint-2"))
    steps = libmonitor.history(monitor.run)
    assert (steps["step"], steps["attempt"]) == ([1, 2, 3, 4, 3, 4], [0, 0, 0, 0, 1, 1])


def fit(device, callback, tmp_path, make_optimizer, fail_at=None, **options):
    """Returns the module, with the true norm after each backward pass, and what its logger got."""
    from lightning.pytorch import LightningModule, Trainer
    from lightning.pytorch.loggers import CSVLogger

    logged = {}

    class Logger(CSVLogger):
        def log_metrics(self, metrics, step=None):
            logged[step] = metrics

    class Module(LightningModule):
        def __init__(self):
            super().__init__()
            self.layers, self.norms = make_model(), []

        def training_step(self, batch, index):
            if index == fail_at:
                raise KeyError("no such batch")
            return loss_of(self.layers, index, float16="plugins" in options)

        def on_after_backward(self):
            scaler = getattr(self.trainer.precision_plugin, "scaler", None)
            self.norms.append(finite_or_none(norm_of(self) / (scaler.get_scale() if scaler else 1)))

        def configure_optimizers(self):
            return make_optimizer(self)

    module = Module()
    Trainer(
        accelerator=device,
        devices=1,
        max_epochs=1,
        accumulate_grad_batches=2,
        log_every_n_steps=1,
        logger=Logger(tmp_path),
        callbacks=[callback],
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        **options,
    ).fit(module, torch.utils.data.DataLoader(range(8)))
    return module, logged


@on_each_device
@pytest.mark.parametrize("kind", ["clipped", "scaled and clipped", "scaled and fused"])
def test_lightning_records_true_norms_and_its_logger_gets_them(device, kind, tmp_path):
    from lightning.pytorch.plugins import MixedPrecision

    from libmonitor.torch.lightning import MonitorCallback

    options = {"gradient_clip_val": 0.01} if "clipped" in kind else {}
    if "scaled" in kind:
        options["plugins"] = MixedPrecision(
            "16-mixed", device, torch.amp.GradScaler(device, init_scale=512.0)
        )
    monitor = MonitorCallback()
    module, logged = fit(
        device, monitor, tmp_path, lambda module: sgd(module, fused="fused" in kind), **options
    )
    steps = libmonitor.history(monitor.run)
    assert steps["step"] == list(logged) == [0, 1, 2, 3]
    assert steps["grad_norm"] == pytest.approx(module.norms[1::2])
    assert [entry["monitor/grad_norm"] for entry in logged.values()] == pytest.approx(module.norms[1::2])
    assert logged[3].get("monitor/loss_scale") == (512 if "scaled" in kind else None)


def test_lightning_records_the_exception_that_ended_the_fit(tmp_path, monitorctl):
    from libmonitor.torch.lightning import MonitorCallback

    with pytest.raises(KeyError):
        fit("cpu", MonitorCallback("failed-fit"), tmp_path, sgd, fail_at=3)
    assert "no such batch" in str([row for row in monitorctl("runs") if row["name"] == "failed-fit"])


def test_a_callback_says_when_the_optimizer_works_on_copies(tmp_path, capsys):
    from libmonitor.torch.lightning import MonitorCallback

    monitor = MonitorCallback()
    fit("cpu", monitor, tmp_path, lambda _: sgd(make_model()))
    assert monitor.run is None
    assert "out of reach" in capsys.readouterr().err
