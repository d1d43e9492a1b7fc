"""A notebook's first step: check its parameters, and get its `publish`."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from bsync.analysis.intervals import FEWEST_REPS
from bsync.errors import BsyncError
from bsync.publishing import failed_cells, plots
from bsync.publishing.publish import Publisher
from bsync.study.papermill_folder import move_to_own_study
from bsync.study.parameters import (
    TYPES,
    TYPES_OF_TEXT,
    catch_misspelt,
    checked,
    declared,
    reject_unknown,
)
from bsync.study.root import find_root

Parameters = dict[str, Any]


def capped(wanted: int, most: int, rule: str) -> int:
    """The smaller of the two numbers. If that is not the one wanted, it prints the rule."""
    if wanted > most:
        print(f"{rule}: {most} in place of {wanted}.")
    return min(wanted, most)


def _allow_imports_from_beside_the_notebooks() -> None:
    """JupyterLab runs a notebook in that folder, and papermill and the build do not."""
    folder = str(find_root() / "notebooks")
    if folder not in sys.path:
        sys.path.append(folder)


def _parameter_cells(sources: Iterable[str]) -> tuple[Parameters, Parameters, Parameters]:
    """Of the cells that have run: all defaults, papermill's values, and the last cell of defaults.

    papermill only warns of an unknown parameter, and passes `false` and `2,3` as text.
    """
    defaults: Parameters = {}
    given: Parameters = {}
    latest: Parameters = {}
    for source in sources:
        if source.startswith("# Parameters\n"):
            given = declared(source)
            continue
        with suppress(BsyncError, SyntaxError):  # Any other cell is no parameters cell.
            found = declared(source)
            defaults |= found
            if len(found.keys() & TYPES) > 1:
                latest = found
    return defaults, given, latest


def start(name: str, namespace: dict[str, Any]) -> Publisher:
    """Check the notebook's parameters, set the style, and return its `publish` function."""
    failed_cells.kernel().start_again()
    Publisher.withdraw()
    defaults, given, latest = _parameter_cells(namespace.get("In", ()))
    values = {key: namespace[key] for key in TYPES if key in namespace}
    reject_unknown(given, defaults)
    namespace.update(move_to_own_study(given))
    _allow_imports_from_beside_the_notebooks()
    with suppress(OSError, UnicodeError):
        saved = find_root() / "notebooks" / f"{name}.ipynb"
        catch_misspelt(latest, saved.read_text(encoding="utf-8"))
    typed = (key for key in TYPES_OF_TEXT if key in latest and isinstance(namespace.get(key), str))
    values |= {key: namespace[key] for key in (*typed, *given)}
    namespace.update(checked(defaults, **values))
    plots.use_style()
    model = namespace.get("model", "simulated:known agents")
    publisher = Publisher(name, [model], namespace.get("divergence", "jsd"))
    for count in ("n_reps", "n_questions"):
        if (namespace.get(count) or FEWEST_REPS) < FEWEST_REPS:
            publisher.caution = (
                f"Too few repetitions: with {count} = {namespace[count]} nothing below can be "
                f"judged, since an interval needs {FEWEST_REPS}."
            )
    return publisher
