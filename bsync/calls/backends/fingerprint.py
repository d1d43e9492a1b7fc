"""Tells one user's agent from another, so that neither resumes the other's log.

An agent is its code and the settings that the code reads. What the code itself changes, such as a
counter or a list of calls, is state: counting it would keep an agent from resuming its own log.
"""

import inspect
from collections.abc import Iterator
from dis import Instruction, get_instructions
from functools import partial
from numbers import Number
from types import CodeType, FunctionType
from typing import Any

import numpy as np

ASSIGNMENTS = ("STORE_ATTR", "STORE_DEREF", "STORE_GLOBAL")
MUTATORS = ("append", "extend", "insert", "pop", "update", "setdefault")


def _instructions(code: CodeType) -> Iterator[Instruction]:
    yield from get_instructions(code)
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _instructions(inner)


def _start(step: Instruction) -> object:
    return step.positions and (step.positions.lineno, step.positions.col_offset)


def _changed_by(code: CodeType) -> set[Any]:
    """The names that the code assigns to, assigns an item of, or calls a mutator on."""
    steps, names = list(_instructions(code)), set()
    for index, step in enumerate(steps):
        if step.opname in ASSIGNMENTS:
            names.add(step.argval)
        elif step.argval in MUTATORS:
            names.add(steps[index - 1].argval)
        elif step.opname == "STORE_SUBSCR":
            # In `a.b[c] = …`, the loads of `a` and `b` start where the whole target does.
            names |= {other.argval for other in steps if _start(other) == _start(step)}
    return names


def _of_function(function: FunctionType, owner: object, depth: int, strict: bool) -> Any:
    code = function.__code__
    steps = [step for step in _instructions(code) if isinstance(step.argval, str)]
    read = {step.argval for step in steps}
    loaded = {step.argval for step in steps if step.opname == "LOAD_GLOBAL" or not strict}
    cells = (cell.cell_contents for cell in function.__closure__ or ())
    scope = {name: function.__globals__[name] for name in loaded & function.__globals__.keys()}
    scope |= dict(zip(code.co_freevars, cells, strict=True))
    scope |= {name: inspect.getattr_static(owner, name, None) for name in read - scope.keys()}
    scope |= getattr(owner, "__dict__", {})
    changed = _changed_by(code)
    settings = {name: value for name, value in scope.items() if name not in changed}
    parts = (code, function.__defaults__, function.__kwdefaults__, settings)
    return fingerprint(parts, depth - 1, strict)


def fingerprint(thing: Any, depth: int = 2, strict: bool = False) -> Any:
    """Follows calls to other functions `depth` deep. Other objects count by their type alone.

    Unless `strict`, a global counts even if a local only shares its name, as in `measure`'s logs.
    """
    if isinstance(thing, str | bytes | Number | None):
        return repr(thing)
    if isinstance(thing, np.ndarray):
        return thing.tobytes().hex()
    if isinstance(thing, tuple | list):
        return [fingerprint(part, depth, strict) for part in thing]
    if isinstance(thing, dict):
        return {repr(key): fingerprint(value, depth, strict) for key, value in thing.items()}
    if inspect.iscode(thing):
        return [thing.co_code.hex(), thing.co_names, fingerprint(thing.co_consts, 0)]
    if isinstance(thing, partial):
        return fingerprint((thing.func, thing.args, thing.keywords), depth, strict)
    if depth and inspect.isfunction(thing):
        return _of_function(thing, None, depth, strict)
    method = thing if inspect.ismethod(thing) else getattr(thing, "__call__", None)  # noqa: B004
    if depth and inspect.ismethod(method) and inspect.isfunction(method.__func__):
        return _of_function(method.__func__, method.__self__, depth, strict)
    return type(thing).__name__
