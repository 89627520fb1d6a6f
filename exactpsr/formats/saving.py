"""One way out for a system. The format is told from the file's name."""

from exactpsr.errors import InputError
from exactpsr.formats.files import PathLike, plain_suffix, write_text
from exactpsr.model.system import LinearSystem


def save(system: LinearSystem, path: PathLike) -> None:
    suffix = plain_suffix(path)
    if suffix == ".pomdp":
        from exactpsr.formats.cassandra_writer import pomdp_text

        write_text(path, pomdp_text(system))
    elif suffix == ".json":
        from exactpsr.formats.exact_json import write_json

        write_json(system, path)
    elif suffix == ".npz":
        from exactpsr.formats.npz import write_npz
        from exactpsr.model.floats import FloatSystem

        write_npz(FloatSystem.from_system(system), path)
    else:
        raise InputError(f"{path}: the name must end in .pomdp, .json or .npz, to which .gz may be added")
