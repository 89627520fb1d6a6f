"""The models that come with exactpsr."""

from pathlib import Path


def bundled_paths() -> dict[str, Path]:
    package = Path(__file__).parent.parent
    # A wheel has them inside the package, and a checkout beside it.
    folder = package / "_problems" if (package / "_problems").is_dir() else package.parent / "problems"
    return dict(sorted((path.stem, path) for path in folder.glob("*.pomdp")))


def problems() -> dict[str, str]:
    """The name and a one-line description of each bundled model. `load` takes these names.

    >>> "tiger" in problems()
    True
    """
    return {
        name: path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
        for name, path in bundled_paths().items()
    }
