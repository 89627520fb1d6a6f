"""The lower layers return plain dataclasses. Users get subclasses that can also be saved and shown."""

from dataclasses import fields
from typing import Any


def fields_of(record: Any) -> dict[str, Any]:
    """The arguments that built a dataclass instance, from which a subclass can be built."""
    return {field.name: getattr(record, field.name) for field in fields(record) if field.init}
