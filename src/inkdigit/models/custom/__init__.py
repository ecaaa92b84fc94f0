"""A recipe for anyone's `nn.Module`."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from torch import nn

from inkdigit.core.errors import UsageError
from inkdigit.models.custom.adapter import Adapted
from inkdigit.models.custom.files import is_reference, load_object
from inkdigit.models.optimisers import AdamW, Muon, Optimiser, Sgd, Triangle
from inkdigit.models.recipe import Architecture, NetworkRecipe, Recipe
from inkdigit.models.registry import get_recipe
from inkdigit.models.settings import NOT_A_SETTING, converted, is_plain

# A recipe or its name, `FILE.py:NAME`, a module, or a class or function that makes one.
Trainable = str | Recipe | Architecture | nn.Module | Callable[..., nn.Module]

OPTIMISERS: dict[str, Optimiser] = {
    "adamw": AdamW(0.003, beta2=0.99, weight_decay=0.05),
    "sgd": Sgd(0.05, momentum=0.9, weight_decay=5e-4),
    "muon": Muon(0.03, weight_decay=0.02),
}
# The arguments of a constructor that are filled in from the data.
CLASS_COUNT_NAMES = {"num_classes", "n_classes", "num_class", "n_class", "nb_classes", "classes", "class_count"}
CHANNEL_NAMES = {"in_channels", "input_channels", "in_chans", "num_channels"}


@dataclass(frozen=True)
class OwnNetwork(Architecture):
    """A module, whose weights every run starts from, or what makes one, whose weights each seed draws anew."""

    source: Callable[..., Any] = field(metadata=NOT_A_SETTING)
    arguments: tuple[tuple[str, Any], ...] = field(default=(), metadata=NOT_A_SETTING)
    input_mean: float = 0.0  # of pixels from 0 to 1, as in torchvision's `Normalize`
    input_std: float = 1.0

    def __post_init__(self) -> None:
        if not self.input_std > 0:
            raise UsageError("input_std must be above 0")

    def build(self, side_px: int, class_count: int) -> nn.Module:
        if isinstance(self.source, nn.Module):
            if any(parameter._backward_hooks for parameter in self.source.parameters()):
                raise UsageError(
                    "a copy of this module would lose the hooks on its weights; give a function that makes it"
                )
            module = copy.deepcopy(self.source)
        else:
            arguments = dict(self.arguments)
            for name, parameter in _parameters(self.source).items():
                if name in CLASS_COUNT_NAMES:
                    arguments[name] = class_count
                elif name in CHANNEL_NAMES:
                    arguments[name] = 1
                elif name not in arguments and parameter.default is parameter.empty:
                    raise UsageError(f"{_name_of(self.source)} needs a value for {name}; give it as --set {name}=VALUE")
            module = self.source(**arguments)
            if not isinstance(module, nn.Module):
                raise UsageError(f"{_name_of(self.source)} makes a {type(module).__name__}, not an nn.Module")
        return Adapted(module.cpu().float(), side_px, self.input_mean, self.input_std)


@dataclass(frozen=True, kw_only=True)
class OwnRecipe(NetworkRecipe):
    """Its settings also include the choice of `optimiser`, and the arguments of the network's constructor."""

    def settings(self) -> dict[str, Any]:
        kind = next(name for name, usual in OPTIMISERS.items() if type(usual) is type(self.optimiser))
        return self._arguments() | {"optimiser": kind} | super().settings()

    def with_settings(self, **settings: Any) -> Self:
        """Return a copy with some of `settings()` changed. Another optimiser brings its own settings."""
        recipe, kind = self, str(settings.pop("optimiser", self.settings()["optimiser"]))
        if kind not in OPTIMISERS:
            raise UsageError(f"optimiser must be one of {', '.join(OPTIMISERS)}, not {kind!r}")
        if kind != self.settings()["optimiser"]:
            recipe = replace(recipe, optimiser=OPTIMISERS[kind])
        if isinstance(network := recipe.network, OwnNetwork):
            usual = recipe._arguments()
            # Where the constructor and the trainer share a name, `network.NAME` is the constructor's.
            given = {
                name.removeprefix("network."): converted(name, settings.pop(name), usual[name])
                for name in usual.keys() & settings.keys()
            }
            arguments = tuple(sorted((dict(network.arguments) | given).items()))
            recipe = replace(recipe, network=replace(network, arguments=arguments))
        return super(OwnRecipe, recipe).with_settings(**settings)

    def _arguments(self) -> dict[str, Any]:
        """Return the constructor's arguments that are plain values, with None for those that it still needs."""
        if not isinstance(self.network, OwnNetwork) or isinstance(self.network.source, nn.Module):
            return {}
        taken, given = super().settings().keys() | {"optimiser"}, dict(self.network.arguments)
        return {
            f"network.{name}" if name in taken else name: given.get(name, default)
            for name, parameter in _parameters(self.network.source).items()
            if name not in CLASS_COUNT_NAMES | CHANNEL_NAMES
            and is_plain(default := None if parameter.default is parameter.empty else parameter.default)
        }


def as_recipe(trainable: Trainable) -> Recipe:
    """Return the recipe for anything that can be trained. A bare network gets settings that suit most small ones."""
    if isinstance(trainable, str) and not is_reference(trainable):
        return get_recipe(trainable)
    source: Any = load_object(trainable) if isinstance(trainable, str) else trainable
    if isinstance(source, Recipe):
        return source
    if isinstance(source, type) and issubclass(source, Architecture):
        source = source()
    if not (callable(source) or isinstance(source, Architecture)):
        raise UsageError(f"only a recipe, an nn.Module or what makes one can be trained, not a {type(source).__name__}")
    return OwnRecipe(
        name=trainable.rpartition(":")[2] if isinstance(trainable, str) else _name_of(source),
        summary="your own network",
        network=source if isinstance(source, Architecture) else OwnNetwork(source),
        optimiser=OPTIMISERS["adamw"],
        schedule=Triangle(),
        batch_size=128,
        epochs=5,
        min_steps=1000,
    )


def _name_of(source: Any) -> str:
    return str(getattr(source, "__name__", type(source).__name__))


def _parameters(source: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(source).parameters
    return {name: each for name, each in parameters.items() if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}
