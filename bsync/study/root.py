"""The compendium's root, and what its study.toml says."""

from pathlib import Path

from bsync.errors import BsyncError
from bsync.experiment.settings import Study
from bsync.reading.tomlfiles import read_toml

PACKAGE = Path(__file__).resolve().parents[1]


def shipped_compendium() -> Path:
    """The copy that the wheel carries, or the checkout that the package runs from."""
    bundled = PACKAGE / "compendium"
    return bundled if bundled.is_dir() else PACKAGE.parent


def root_above(folder: Path) -> Path | None:
    """The study that a folder is in."""
    for holder in (folder, *folder.parents):
        if (holder / "study.toml").is_file():
            return holder
    return None


def find_root() -> Path:
    """The study that the current folder is in, or else the shipped one."""
    return root_above(Path.cwd()) or shipped_compendium()


def find_file(path: Path) -> Path:
    """The file that a relative path names, or the path itself if there is none.

    JupyterLab runs a notebook in `notebooks/` and a build runs it in the root, so from either the
    path is looked for in both. From any other folder, a file there comes first.
    """
    root = find_root()
    homes = (root, root / "notebooks")
    if path.exists() and Path.cwd() not in homes:
        return path
    found = [home / path for home in homes if (home / path).is_file()]
    if len(found) == 2 and not found[0].samefile(found[1]):
        raise BsyncError(
            f"'{path}' could be {found[0]} or {found[1]}. Rename one, or give its full path."
        )
    return found[0] if found and not path.is_file() else path


def writable_root() -> Path:
    """The root, unless it is the copy inside an installed package, which an upgrade deletes."""
    root = find_root()
    if root.is_relative_to(PACKAGE):
        raise BsyncError(
            "There is no study.toml here or above. Work inside a study: `bsync new DIR` makes one."
        )
    return root


def read_study() -> Study:
    """What that study's study.toml says."""
    return read_toml(Study, find_root() / "study.toml")
