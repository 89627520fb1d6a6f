"""What public results share.

The lower layers return plain dataclasses. Users get subclasses of them that can also be saved and shown.
"""

from abc import ABC, abstractmethod
from dataclasses import fields
from typing import Any


class Printable(ABC):
    """A result that its command prints, as text or as JSON."""

    @abstractmethod
    def to_text(self, full: bool = False) -> str:
        """What the command of the same name prints.

        Parameters
        ----------
        full : bool
            Shorten nothing, however long, as with `--full`.

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.analyze("tiger").to_text().splitlines()[0]
        'tiger: 2 states, 3 actions, 2 observations'
        """

    @abstractmethod
    def to_record(self) -> dict[str, Any]:
        """What the command of the same name prints with `--json`, as a dict.

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.analyze("tiger").to_record()["core_tests"]
        ['ε', 'listen tiger-left']
        """

    def __str__(self) -> str:
        return self.to_text()


def fields_of(record: Any) -> dict[str, Any]:
    """The arguments that built a dataclass instance, from which a subclass can be built."""
    return {field.name: getattr(record, field.name) for field in fields(record) if field.init}
