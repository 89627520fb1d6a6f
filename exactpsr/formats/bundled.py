"""The models that come with exactpsr, which any command takes in place of a file."""

import os
from pathlib import Path

from exactpsr.errors import InputError
from exactpsr.formats.files import PathLike, expanded
from exactpsr.model.alphabet import clean_name


def bundled_paths() -> dict[str, Path]:
    """The file of each bundled model, by name."""
    package = Path(__file__).parent.parent
    # A wheel has them inside the package, and a checkout beside it.
    folder = package / "_problems" if (package / "_problems").is_dir() else package.parent / "problems"
    return dict(sorted((path.stem, path) for path in folder.glob("*.pomdp")))


def problems() -> dict[str, str]:
    """List the bundled models.

    Returns
    -------
    dict
        A one-line description for each name that `load` takes.

    Examples
    --------
    >>> "tiger" in problems()
    True
    """
    return {
        name: path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
        for name, path in bundled_paths().items()
    }


def locate(source: PathLike) -> tuple[str, str]:
    """The path and the model's name. A file comes before a bundled model of the same name."""
    path = expanded(source)
    # Unlike pathlib's, these tests answer False for any path that the system rejects.
    exists, is_folder = os.path.exists(path), os.path.isdir(path)  # noqa: PTH110, PTH112
    if not exists or is_folder:
        bundled = bundled_paths()
        if path.lower() in bundled:
            return str(bundled[path.lower()]), path.lower()
        reason = "is a folder" if is_folder else "is neither a file nor a bundled model"
        raise InputError(f"{path!r:.300} {reason}; the bundled models are {', '.join(bundled)}")
    name = Path(path).name
    return path, name if name.isprintable() else clean_name(name)
