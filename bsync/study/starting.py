"""A notebook's first step: check its parameters, and get its `publish`."""

import sys
from contextlib import suppress
from typing import Any

from bsync.analysis.intervals import FEWEST_REPS
from bsync.errors import BsyncError
from bsync.publishing import failed_cells, plots
from bsync.publishing.publish import Publisher
from bsync.study.home import move_to_own_study
from bsync.study.parameters import (
    TYPES,
    TYPES_OF_TEXT,
    catch_misspelt,
    checked,
    declared,
    reject_unknown,
)
from bsync.study.root import find_root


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


def start(name: str, namespace: dict[str, Any]) -> Publisher:
    """Check the notebook's parameters, set the style, and return its `publish` function."""
    failed_cells.kernel().start_again()
    Publisher.withdraw()
    values = {key: namespace[key] for key in TYPES if key in namespace}
    defaults: dict[str, Any] = {}
    given: dict[str, Any] = {}
    latest: dict[str, Any] = {}
    # papermill only warns of an unknown parameter, and passes `false` and `2,3` as text.
    for cell in namespace.get("In", ()):
        if cell.startswith("# Parameters\n"):
            given = declared(cell)
        else:
            with suppress(BsyncError, SyntaxError):  # Any other cell is no parameters cell.
                defaults |= (found := declared(cell))
                latest = found if len(found.keys() & TYPES) > 1 else latest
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
