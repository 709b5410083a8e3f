"""Options that several commands share, each declared once, in the model that validates it."""

import functools
import inspect
import typing
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import BaseModel, ValidationError

from motecast.service.errors import InvalidError


class DeviceName(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


File = Annotated[Path, typer.Argument(exists=True, dir_okay=False, metavar="FILE", help="A wide or long table.")]
Url = Annotated[str, typer.Option(envvar="MOTECAST_URL", help="The server.")]
Horizon = Annotated[str, typer.Option(metavar="N", help="Steps ahead, or a duration such as 7d.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a model in DIR, once the new one is finished.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1)]
Device = Annotated[DeviceName, typer.Option(envvar="MOTECAST_DEVICE", help="Where the networks run.")]

_PANELS = {"Settings": "What the series are", "TableOptions": "How the file is laid out"}


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _parameters_of(model: type[BaseModel]) -> list[inspect.Parameter]:
    parameters = []
    for name, field in model.model_fields.items():
        is_switch, kinds = field.annotation is bool, [field.annotation, *typing.get_args(field.annotation)]
        choices = [c for kind in kinds if typing.get_origin(kind) is typing.Literal for c in typing.get_args(kind)]
        option = typer.Option(
            _flag(name),
            help=field.description,
            metavar="|".join(choices) or None,
            rich_help_panel=_PANELS.get(model.__name__),
        )
        annotation = Annotated[bool | None if is_switch else str | None, option]  # type: ignore[valid-type]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    return parameters


def _built(model: type[BaseModel], arguments: dict[str, Any]) -> BaseModel:
    given = {name: value for name in model.model_fields if (value := arguments.pop(name)) is not None}
    try:
        return model(**given)
    except ValidationError as error:
        problems = [{**problem, "loc": [_flag(str(part)) for part in problem["loc"][:1]]} for problem in error.errors()]
        raise InvalidError.of(problems) from None


def with_model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Offer each field of a command's pydantic parameters as an option."""
    parameters = inspect.signature(command).parameters.values()
    models = {
        p.name: p.annotation
        for p in parameters
        if inspect.isclass(p.annotation) and issubclass(p.annotation, BaseModel)
    }

    @functools.wraps(command)
    def expanded(**arguments: Any) -> None:
        built = {name: _built(model, arguments) for name, model in models.items()}
        command(**built, **arguments)

    offered = [p.replace(kind=inspect.Parameter.KEYWORD_ONLY) for p in parameters if p.name not in models]
    offered += [parameter for model in models.values() for parameter in _parameters_of(model)]
    expanded.__signature__ = inspect.Signature(offered)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in offered}
    return expanded
