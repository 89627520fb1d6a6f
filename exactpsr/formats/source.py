"""What every reader of a model is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.model.system import LinearSystem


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

    def judged(self, build: Callable[["Source"], LinearSystem]) -> LinearSystem:
        """What `build` makes of this source, with the notes and the precision that the policy finds.

        `build` may be called again with a fresh policy, as when a late row changes what a decimal means.
        """
        return self.policy.read(lambda policy: build(replace(self, policy=policy)))
