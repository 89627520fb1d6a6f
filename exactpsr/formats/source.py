"""What every reader of a model is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from exactpsr.builders.numbers.rows import RowPolicy


@dataclass(frozen=True)
class Source:
    """A file's content, with the user's options for reading it."""

    content: bytes
    name: str
    policy: RowPolicy
    # From --set. A reader that needs some of them to build the model adds their names to `used`.
    values: Mapping[str, object] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    # The candidate of `verify` may hold floats, or be a PSR whose probabilities do not sum to 1.
    is_candidate: bool = False

    @property
    def text(self) -> str:
        """The content as UTF-8, with every kind of line end made a newline."""
        return self.content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")
