"""The lower layers return plain records. Users get subclasses of them that can also be saved and shown."""

from typing import TypeVar

Public = TypeVar("Public")


def promote(record: object, public_class: type[Public]) -> Public:
    """`record` as an instance of its public subclass, sharing its fields and whatever it has cached."""
    if isinstance(record, public_class):
        return record
    promoted = object.__new__(public_class)
    vars(promoted).update(vars(record))
    return promoted
