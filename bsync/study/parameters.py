"""The type and range of each parameter, and the check that runs before anything else."""

import ast
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from itertools import accumulate
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationError

from bsync.calls.backends import checked_model_name
from bsync.errors import BsyncError, notice, suggestion
from bsync.experiment.schedules import SCHEDULES
from bsync.experiment.settings import explain


def _no_booleans(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


def _listed(value: Any) -> Any:
    """On a command line, a list is `2,3` or `[2, 3]`."""
    if not isinstance(value, str):
        return value if isinstance(value, list | tuple) else [value]
    text = value.strip().removeprefix("[").removesuffix("]")
    items: list[str] = []
    for item in filter(None, (part.strip(" '\"") for part in text.split(","))):
        if items and "=" in item and ":" not in item:
            items[-1] += f",{item}"  # The comma was inside simulated:self=0,peer=0.
        else:
            items.append(item)
    return items


def _one_or_two(value: Any) -> Any:
    values = _listed(value)
    return values[0] if len(values) == 1 else values


def _nothing_is_none(value: Any) -> Any:
    return None if isinstance(value, str) and value.lower() in ("", "none", "null") else value


def _auto_or_model(name: str) -> str:
    return name if name == "auto" else checked_model_name(name)


def whole(least: int, most: int | None = None) -> Any:
    """The type of a whole number within those limits."""
    return Annotated[int, BeforeValidator(_no_booleans), Field(ge=least, le=most)]


def real(**bounds: Any) -> Any:
    """The type of a finite number within pydantic's `bounds`, such as ge=0."""
    return Annotated[float, BeforeValidator(_no_booleans), Field(allow_inf_nan=False, **bounds)]


def optional(kind: Any) -> Any:
    """The type that also takes None, or a text such as "none"."""
    return Annotated[kind | None, BeforeValidator(_nothing_is_none)]


def several(kind: Any, least: int = 1) -> Any:
    """The type of a list with at least so many, in which each counts once."""
    once_each = AfterValidator(lambda items: list(dict.fromkeys(items)))
    return Annotated[list[kind], BeforeValidator(_listed), Field(min_length=least), once_each]


MODEL = Annotated[str, AfterValidator(checked_model_name)]
AUTO_OR_MODEL = Annotated[str, AfterValidator(_auto_or_model)]
WEIGHT: Any = real(ge=0, le=1) | tuple[real(gt=0), real(gt=0)]  # type: ignore[misc]
SCHEDULE: Any = Literal[*SCHEDULES]

# A parameter that is not listed here must have the type of its default.
TYPES: dict[str, Any] = {
    "model": MODEL,
    **dict.fromkeys(["other_models", "teammates"], several(MODEL, least=0)),
    "gate_models": several(AUTO_OR_MODEL, least=0),
    **dict.fromkeys(["n_reps", "n_variation_reps", "n_probe_reps"], whole(1, 100_000)),
    **dict.fromkeys(["reps", "concurrency"], whole(1, 100_000)),
    **dict.fromkeys(["seed", "analysis_seed", "max_new_calls", "n_wording_reps"], whole(0)),
    **dict.fromkeys(["second_model", "noise_model"], optional(AUTO_OR_MODEL)),
    "n_questions": optional(whole(1)),
    "allow_unusable": real(ge=0, le=1),
    "max_calls": optional(whole(0)),
    "max_cost": optional(real(ge=0)),
    **dict.fromkeys(["agents", "image_agents", "baseline_agents"], whole(2, 1000)),
    **dict.fromkeys(["group_sizes", "image_group_sizes"], several(whole(2, 1000))),
    **dict.fromkeys(["weight", "other_weight"], Annotated[WEIGHT, BeforeValidator(_one_or_two)]),
    "temperature": optional(real(ge=0, le=2)),
    "schedule": SCHEDULE,
    "schedules": several(SCHEDULE),
    "category_counts": several(whole(2, 10)),
    "divergence": Literal["jsd", "tvd"],
    "label_rule": Literal["interval", "heuristic"],
    **dict.fromkeys(["n_boot", "n_permutations"], whole(100)),
    "n_simulations": whole(5),
}
# Users' own notebooks may give these names to a list, say, so only a text is checked.
TYPES_OF_TEXT: dict[str, Any] = {
    **dict.fromkeys(["rounds", "sentence_tokens", "n_groups", "n_pilots"], whole(1)),
    "stubborn": whole(0),
    "precision": real(gt=0),
    **dict.fromkeys(["open_text", "job_pairs"], bool),
}
EXAMPLES = ("simulated:peer=0.3", "windowed", "jsd", "interval", 3, 2000, 0.5, True)


def _example(name: str, kind: Any, default: Any) -> str:
    for value in EXAMPLES if default is None else (default, *EXAMPLES):
        with suppress(ValidationError, BsyncError):
            return f" Write, for example, {name} = {TypeAdapter(kind).validate_python(value)!r}"
    return ""


def checked(defaults: Mapping[str, Any] | None = None, /, **values: Any) -> dict[str, Any]:
    """The values in their proper types, or an error that names the one at fault."""
    proper = {}
    for name, value in values.items():
        default = (defaults or {}).get(name)
        kind = TYPES.get(name, Any if default is None else type(default))
        if isinstance(value, str):
            kind = TYPES_OF_TEXT.get(name, kind)
        if kind is list:
            kind = several(type(default[0]) if default else Any, least=0)
        try:
            proper[name] = TypeAdapter(kind).validate_python(value)
        except BsyncError as error:
            raise BsyncError(f"{error}{_example(name, kind, default)}") from None
        except ValidationError as error:
            cause = error.errors()[0]["msg"] if kind is TYPES["weight"] else explain(error)
            fault = f"The parameter {name} cannot be {value!r}: {cause.rstrip('.')}."
            raise BsyncError(fault + _example(name, kind, default)) from None
    return proper


def _assignments(source: str) -> list[tuple[str, ast.expr]]:
    try:
        statements = ast.parse(source).body
    except SyntaxError:  # A magic or a shell command is read as a comment of the same length.
        statements = ast.parse(re.sub(r"(?m)^[%!]", "#", source)).body
    found = []
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name)], value):
                found.append((name, value))
            case ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                found.append((name, value))
    return found


def declared(source: str) -> dict[str, Any]:
    """The names and defaults in a parameters cell."""
    defaults = {}
    for name, value in _assignments(source):
        try:
            defaults[name] = ast.literal_eval(value)
        except (ValueError, TypeError):
            raise BsyncError(
                f"The default of {name} must be a plain value: one that is computed in "
                "the parameters cell would ignore overrides."
            ) from None
    return defaults


def rewritten(source: str, values: Mapping[str, Any]) -> str:
    """A parameters cell with these values in place of its own. All else stays, comments too."""
    text = source.encode()  # The parser counts columns in bytes.
    line_starts = [0, *accumulate(map(len, text.splitlines(keepends=True)))]
    for name, old in reversed(_assignments(source)):
        if name in values:
            assert old.end_lineno is not None and old.end_col_offset is not None
            start = line_starts[old.lineno - 1] + old.col_offset
            end = line_starts[old.end_lineno - 1] + old.end_col_offset
            text = text[:start] + _literal(name, values[name]).encode() + text[end:]
    return text.decode()


def _literal(name: str, value: Any) -> str:
    try:
        ast.literal_eval(repr(value))
    except (ValueError, SyntaxError):
        raise BsyncError(
            f"The parameter {name} cannot be {value!r}: a parameters cell holds only plain values."
        ) from None
    return repr(value)


def reject_unknown(names: Mapping[str, Any], known: Mapping[str, Any]) -> None:
    """Raise an error for the first of the `names` that is not among the `known`."""
    for name in names:
        if name not in known:
            raise BsyncError(f"There is no parameter '{name}'. {suggestion(name, sorted(known))}")


def catch_misspelt(typed: Mapping[str, Any], source: str) -> None:
    """Look for a name that the saved notebook never uses, and that is close to one it does."""
    uses = Counter(re.findall(r"\w+", source.replace("\\n", " ")))
    known = [name for name in (*TYPES, *typed) if uses[name] > 1]
    for name in (name for name in typed if name not in TYPES and uses[name] <= 1):
        for meant in get_close_matches(name, known, 1, 0.8):
            slip = f"This notebook has no parameter '{name}'. Did you mean '{meant}'?"
            if meant not in typed:
                raise BsyncError(slip)
            notice(slip)  # It may be the user's own, in a cell that is not saved yet.


def as_json(value: Any) -> Any:
    """A parameter's value as JSON holds it, in which a tuple and a list are alike."""
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, set):
        return sorted(map(repr, value))
    return value if isinstance(value, str | int | float | None) else repr(value)


def same(first: Any, second: Any) -> bool:
    """Whether two values of a parameter are equal, as JSON holds them."""
    return as_json(first) == as_json(second)
