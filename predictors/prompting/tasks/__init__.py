"""For each task, a module with its name declares its questions, as `PROMPTING`."""

from ..questions import Prompting
from . import boxes, location, openpi, presence

# The modules are imported by name, and not discovered, since a run's code hash follows the import
# statements. Without them, a changed reader would leave old results "up to date".
PROMPTING: dict[str, Prompting] = {
    "location": location.PROMPTING,
    "presence": presence.PROMPTING,
    "openpi": openpi.PROMPTING,
    "boxes": boxes.PROMPTING,
}
