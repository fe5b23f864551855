"""Names of modules and parameters, as the user wrote the model and not as wrappers nest it."""

from collections.abc import Iterator

from torch import Tensor, nn

# Attributes under which torch.compile, activation checkpointing and FSDP keep what they wrap.
_WRAPPER_ATTRIBUTES = frozenset({"_orig_mod", "_checkpoint_wrapped_module", "_fsdp_wrapped_module"})
_PARALLEL = (nn.parallel.DistributedDataParallel, nn.DataParallel)


def _wraps(module: nn.Module, attribute: str) -> bool:
    # A child that the user called `module` keeps its name.
    return attribute in _WRAPPER_ATTRIBUTES or (attribute == "module" and isinstance(module, _PARALLEL))


def unwrapped(model: nn.Module) -> nn.Module:
    for attribute, child in model.named_children():
        if _wraps(model, attribute):
            return unwrapped(child)
    return model


def named_modules(model: nn.Module) -> Iterator[tuple[str, nn.Module]]:
    """Each module once, parents first, without the wrappers."""
    seen: set[int] = set()

    def walk(name: str, module: nn.Module) -> Iterator[tuple[str, nn.Module]]:
        module = unwrapped(module)
        if id(module) not in seen:
            seen.add(id(module))
            yield name, module
            for attribute, child in module.named_children():
                yield from walk(f"{name}.{attribute}" if name else attribute, child)

    return walk("", model)


def named_parameters(model: nn.Module) -> dict[int, tuple[str, Tensor]]:
    """By `id`. A tied parameter has its first name."""
    found: dict[int, tuple[str, Tensor]] = {}
    for prefix, module in named_modules(model):
        for name, parameter in module.named_parameters(prefix, recurse=False):
            found.setdefault(id(parameter), (name, parameter))
    return found
