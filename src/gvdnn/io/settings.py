"""The settings of every command that reads events. They load no library for files, so a mistake is refused quickly."""

from typing import TYPE_CHECKING

from gvdnn.core.settings import Settings
from gvdnn.events.exclusions import Exclusions

if TYPE_CHECKING:
    from gvdnn.io.reading import Reader


class Reading(Settings):
    format: str | None
    detector: str | None
    exclude: Exclusions

    def reader(self) -> "Reader":
        from gvdnn.io.reading import Reader

        return Reader(self.format, self.detector, self.exclude)
