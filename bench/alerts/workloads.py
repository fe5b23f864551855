"""Small models on real data: the Python standard library's source, and scikit-learn's handwritten digits."""

import collections
import functools
import re
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

Batch = tuple[Tensor, Tensor]
WORDS = 4000
RARE_WORDS = 3980  # the words from this rank on have a table of their own, which most batches do not reach


@functools.cache
def source() -> bytes:
    return b"".join(file.read_bytes() for file in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))


@functools.cache
def characters() -> Tensor:
    return torch.frombuffer(bytearray(source()), dtype=torch.uint8).long()


@functools.cache
def words() -> Tensor:
    text = re.findall(rb"\w+", source())
    ranks = {word: rank for rank, (word, _) in enumerate(collections.Counter(text).most_common(WORDS))}
    return torch.tensor([ranks[word] for word in text if word in ranks])


@functools.cache
def digits() -> Batch:
    from sklearn.datasets import load_digits

    data = load_digits()
    return torch.tensor(data.images, dtype=torch.float32)[:, None] / 16, torch.tensor(data.target)


def text_batch(text: Tensor, size: int, length: int, last_only: bool = False) -> Batch:
    rows = text[torch.randint(len(text) - length - 1, (size, 1)) + torch.arange(length + 1)]
    return rows[:, :-1], rows[:, -1] if last_only else rows[:, 1:]


def digit_batch(size: int, noise: float) -> Batch:
    images, labels = digits()
    chosen = torch.randint(len(images), (size,))
    return images[chosen] + noise * torch.randn(size, 1, 8, 8), labels[chosen]


class Branch(nn.Module):
    """A residual perceptron. Every model has one called `branch`, which is where faults are planted."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.up, self.down = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
        self.is_detached = False

    def forward(self, x: Tensor) -> Tensor:
        y = self.down(functional.gelu(self.up(x)))
        return x + (y.detach() if self.is_detached else y)  # type: ignore[no-any-return]


class Adapted(nn.Module):
    """LoRA: `b` starts at 0, so `a` has no gradient at first."""

    def __init__(self, base: nn.Linear) -> None:
        super().__init__()
        self.base = base
        self.a = nn.Parameter(torch.randn(base.in_features, 8, device=base.weight.device) / 8)
        self.b = nn.Parameter(torch.zeros(8, base.out_features, device=base.weight.device))

    def forward(self, x: Tensor) -> Tensor:
        return self.base(x) + x @ self.a @ self.b  # type: ignore[no-any-return]


class Attention(nn.Module):
    """The key's bias cannot change the result, so its gradient is rounding noise."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

    def forward(self, x: Tensor) -> Tensor:
        normal = self.norm(x)
        q, k, v = (
            f(normal).unflatten(2, (4, -1)).transpose(1, 2) for f in (self.query, self.key, self.value)
        )
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        return x + self.out(mixed.transpose(1, 2).flatten(2))  # type: ignore[no-any-return]


class Positions(nn.Module):
    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.1 * torch.randn(length, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.weight


class Recurrent(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, width, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.lstm(x)[0]  # type: ignore[no-any-return]


class Tables(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.common, self.rare = nn.Embedding(WORDS, width), nn.Embedding(WORDS - RARE_WORDS, width)

    def forward(self, x: Tensor) -> Tensor:
        rare = self.rare((x - RARE_WORDS).clamp(min=0)) * (x >= RARE_WORDS)[..., None]
        return (self.common(x) + rare).flatten(1)  # type: ignore[no-any-return]


class Mixture(nn.Module):
    """Top-1 routing with no balancing loss: experts go idle, and then have no gradient at all."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.router = nn.Linear(width, 12)
        self.experts = nn.ModuleList(nn.Linear(width, width) for _ in range(12))

    def forward(self, x: Tensor) -> Tensor:
        weight, choice = self.router(x).softmax(1).max(1)
        y = torch.zeros_like(x)
        for index in choice.unique().tolist():
            y[choice == index] = self.experts[index](x[choice == index]).relu()
        return x + weight[:, None] * y  # type: ignore[no-any-return]


def stack(**layers: nn.Module) -> nn.Module:
    return nn.Sequential(collections.OrderedDict(layers))


def gpt() -> nn.Module:
    return stack(
        tokens=nn.Embedding(256, 128),
        positions=Positions(64, 128),
        attention0=Attention(128),
        branch=Branch(128),
        attention1=Attention(128),
        mlp1=Branch(128),
        norm=nn.LayerNorm(128),
        head=nn.Linear(128, 256),
    )


def convolutional() -> nn.Module:
    """A bias before a batch norm has a gradient of rounding noise."""

    def block(before: int, after: int, stride: int) -> nn.Module:
        return stack(conv=nn.Conv2d(before, after, 3, stride, 1), norm=nn.BatchNorm2d(after), relu=nn.ReLU())

    return stack(
        block0=block(1, 16, 1),
        block1=block(16, 32, 2),
        block2=block(32, 32, 1),
        pool=nn.AdaptiveAvgPool2d(1),
        flat=nn.Flatten(),
        branch=Branch(32),
        head=nn.Linear(32, 10),
    )


def perceptron() -> nn.Module:
    return stack(flat=nn.Flatten(), first=nn.Linear(64, 64), branch=Branch(64), head=nn.Linear(64, 10))


def embedding() -> nn.Module:
    return stack(tables=Tables(12), mix=nn.Linear(48, 16), branch=Branch(16), head=nn.Linear(16, WORDS))


def recurrent() -> nn.Module:
    return stack(tokens=nn.Embedding(256, 48), rnn=Recurrent(48), branch=Branch(48), head=nn.Linear(48, 256))


def mixture() -> nn.Module:
    return stack(
        tokens=nn.Embedding(256, 12),
        flat=nn.Flatten(),
        moe=Mixture(48),
        branch=Branch(48),
        head=nn.Linear(48, 256),
    )


@dataclass(frozen=True)
class Workload:
    model: Callable[[], nn.Module]
    batch: Callable[[], Batch]
    rate: float
    schedule: str  # cosine (with a warm-up), steps or constant
    momentum: float | None = None  # SGD's; without it, AdamW
    dtype: torch.dtype | None = None  # autocast's
    max_norm: float | None = None
    adapts: bool = False  # trains briefly, then fine-tunes LoRA on a batch of 2
    wants_gpu: bool = False


def gpt_batch() -> Batch:
    return text_batch(characters(), 32, 64)


WORKLOADS = {
    "gpt": Workload(gpt, gpt_batch, 2e-3, "cosine", dtype=torch.bfloat16, max_norm=1, wants_gpu=True),
    "gpt-f16": Workload(gpt, gpt_batch, 2e-3, "cosine", dtype=torch.float16, max_norm=1, wants_gpu=True),
    "lora": Workload(gpt, gpt_batch, 1e-3, "constant", dtype=torch.bfloat16, adapts=True, wants_gpu=True),
    "conv": Workload(convolutional, lambda: digit_batch(32, 0.3), 0.05, "steps", momentum=0.9),
    # It learns its data by heart: the loss nears 0, and the norms of batches differ by orders of magnitude.
    "mlp": Workload(perceptron, lambda: digit_batch(32, 0), 2e-3, "constant"),
    "embedding": Workload(embedding, lambda: text_batch(words(), 32, 4, True), 5e-3, "constant"),
    "lstm": Workload(recurrent, lambda: text_batch(characters(), 4, 32), 5e-3, "constant", max_norm=1),
    "moe": Workload(mixture, lambda: text_batch(characters(), 32, 4, True), 3e-3, "cosine"),
}
