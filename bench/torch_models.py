"""The models of pytorch_step.py, built from their configs with random weights. On the CPU they are tiny."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor, nn

library: Any = transformers  # its models and configs have no types
library.logging.set_verbosity_error()
TINY = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}


@dataclass
class Workload:
    name: str
    model: nn.Module
    batch: Callable[[int], dict[str, Tensor]]

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        with torch.autocast(batch["labels"].device.type, torch.bfloat16):
            loss: Tensor = self.model(**batch).loss
        return loss

    def with_gradients(self) -> nn.Module:
        self.model(**self.batch(2)).loss.backward()
        return self.model


def images(device: str) -> Callable[[int], dict[str, Tensor]]:
    side = 32 if device == "cpu" else 224
    return lambda size: {
        "pixel_values": torch.randn(size, 3, side, side, device=device),
        "labels": torch.randint(1000, (size,), device=device),
    }


def resnet50(device: str) -> Workload:
    small = {"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [1, 1]} if device == "cpu" else {}
    config = library.ResNetConfig(num_labels=1000, **small)
    with torch.device(device):
        return Workload("ResNet-50", library.ResNetForImageClassification(config), images(device))


def vit(device: str) -> Workload:
    """Nothing in the library was tuned to this one."""
    small = {**TINY, "intermediate_size": 64, "image_size": 32} if device == "cpu" else {}
    config = library.ViTConfig(num_labels=1000, **small)
    with torch.device(device):
        return Workload("ViT-B/16", library.ViTForImageClassification(config), images(device))


def gpt2(device: str) -> Workload:
    config = library.GPT2Config(
        use_cache=False, **({**TINY, "vocab_size": 99, "n_positions": 16} if device == "cpu" else {})
    )

    def batch(size: int) -> dict[str, Tensor]:
        tokens = torch.randint(config.vocab_size, (size, config.n_positions), device=device)
        return {"input_ids": tokens, "labels": tokens}

    with torch.device(device):
        return Workload("GPT-2 124M", library.GPT2LMHeadModel(config), batch)


def random_gradients(shapes: list[tuple[int, ...]], dtype: torch.dtype, device: str) -> nn.Module:
    model = nn.ParameterList(torch.zeros(shape, dtype=dtype, device=device) for shape in shapes)
    for parameter in model.parameters():
        parameter.grad = torch.empty_like(parameter).normal_(std=1e-3)
    return model


def llama(billions: int, dtype: torch.dtype, device: str) -> nn.Module:
    """The gradient shapes of Llama 3.2 1B or Llama 3 8B."""
    width, hidden, layers = {1: (2048, 8192, 16), 8: (4096, 14336, 32)}[billions]
    config = library.LlamaConfig(
        vocab_size=128256,
        hidden_size=width,
        intermediate_size=hidden,
        num_hidden_layers=layers,
        num_attention_heads=32,
        num_key_value_heads=8,
        tie_word_embeddings=billions == 1,
    )
    with torch.device("meta"):
        shapes = [parameter.shape for parameter in library.LlamaForCausalLM(config).parameters()]
    return random_gradients(
        [tuple(side // 256 if device == "cpu" else side for side in shape) for shape in shapes], dtype, device
    )
