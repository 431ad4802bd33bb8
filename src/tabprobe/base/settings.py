"""Validation of settings against their type annotations, which declare each type and range."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import cache
from inspect import get_annotations
from numbers import Real
from reprlib import repr as abbreviate
from types import NoneType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import Field, TypeAdapter, ValidationError

from tabprobe.base.errors import InputError, require_known

MAX_COUNT = 10**18
SCALAR_TYPES = (bool, int, float, str, NoneType)

PositiveInt = Annotated[int, Field(ge=1, le=MAX_COUNT)]
NonNegativeInt = Annotated[int, Field(ge=0, le=MAX_COUNT)]
FiniteFloat = Annotated[float, Field(allow_inf_nan=False)]
PositiveFloat = Annotated[FiniteFloat, Field(gt=0)]
NonNegativeFloat = Annotated[FiniteFloat, Field(ge=0)]
GrowthFactor = Annotated[FiniteFloat, Field(ge=1)]
Fraction = Annotated[FiniteFloat, Field(ge=0, le=1)]
PositiveFraction = Annotated[FiniteFloat, Field(gt=0, le=1)]
UpperLimit = Annotated[float, Field(ge=0)]
"""A time limit or a distance, which may be infinite."""
Seed = Annotated[int, Field(ge=0, le=2**32 - 1)]
JobCount = Annotated[int, Field(ge=-1_000, le=1_000)]


def validate_setting(name: str, value: Any, annotation: Any) -> Any:
    """Return `value` as the annotated type, or raise an InputError with the violated constraint.

    NumPy scalars are accepted, and so is a whole float such as `1e4` for an integer. Text is never
    parsed, and a boolean is not a number.

    Args:
        name: The name of the setting in the error message.
        value: The value to validate.
        annotation: Its type, with any constraints.
    """
    base_type = get_base_type(annotation)
    if get_origin(base_type) is Literal:
        require_known(str(value), get_args(base_type), f"`{name}`")
    scalar = value.item() if getattr(value, "shape", None) == () else value
    if base_type is int and isinstance(scalar, float) and scalar.is_integer():
        scalar = int(scalar)
    try:
        validated = _get_adapter(annotation).validate_python(scalar, strict=True)
    except ValidationError as error:
        messages = (details["msg"].removeprefix("Input should ") for details in error.errors())
        constraint = " or ".join(dict.fromkeys(messages)).replace("a valid ", "of type ")
        raise InputError(f"`{name}` must {constraint}, not {abbreviate(value)}") from None
    # An integer stays one in a float setting, because runs are compared by their settings' text.
    return scalar if isinstance(scalar, Real) else validated


def validate_fields(instance: Any, group: str = "") -> None:
    """Validate and convert in place the dataclass fields that have a scalar or constrained type.

    Args:
        instance: A dataclass instance, which may be frozen.
        group: The prefix of the settings' names in error messages, such as `attack`.
    """
    for field in fields(instance):
        value = getattr(instance, field.name, field.default)
        if value is not field.default and _is_validated(field.type):
            validated = validate_setting(f"{group}.{field.name}".lstrip("."), value, field.type)
            object.__setattr__(instance, field.name, validated)


def validate_arguments(function: Callable[..., Any], arguments: Mapping[str, Any]) -> None:
    """Validate the arguments whose parameters have a scalar or constrained type.

    Args:
        function: The function whose annotations declare the types.
        arguments: The argument values by parameter name.
    """
    for name, annotation in get_annotations(function).items():
        if name in arguments and _is_validated(annotation):
            validate_setting(name, arguments[name], annotation)


def get_base_type(annotation: Any) -> Any:
    """Return `annotation` without its constraints and without `| None`."""
    arguments = [argument for argument in get_args(annotation) if argument is not NoneType]
    origin = get_origin(annotation)
    if origin is Annotated or (origin is Union and len(arguments) == 1):
        return get_base_type(arguments[0])
    return annotation


def _is_validated(annotation: Any) -> bool:
    if get_origin(annotation) is Union:
        return all(map(_is_validated, get_args(annotation)))
    return annotation in SCALAR_TYPES or get_origin(annotation) in (Annotated, Literal)


@cache
def _get_adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation)
