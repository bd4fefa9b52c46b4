"""The classes of labelled events. Whatever differs from class to class stands in this one table."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class EventClass:
    label: str  # in tables and legends
    colour: str
    is_signal: bool  # a neutrino; every other class is a background
    direction: Literal["up", "down"] | None  # of its muons' motion; a sample that goes the other way is refused
    weighted: bool  # its weights always count; those of neutrinos turn a spectrum into a flux, and count on request
    has_light: bool = True  # some of its hits are marked as signal
    per_eas: float = 0.0  # of an extra background: the triggers that are simulated for each EAS, if there are no files


CLASSES = {
    "eas": EventClass("EAS", "#0072b2", is_signal=False, direction="down", weighted=True),
    "nu_atm": EventClass("nu_atm", "#009e73", is_signal=True, direction="up", weighted=False),
    "nu_cosm": EventClass("nu_cosm", "#e69f00", is_signal=True, direction="up", weighted=False),
    "noise": EventClass(
        "noise trigger", "#999999", is_signal=False, direction=None, weighted=True, has_light=False, per_eas=0.03
    ),
    "flash": EventClass("flash", "#cc79a7", is_signal=False, direction=None, weighted=True, per_eas=0.1),
    "double_eas": EventClass("double EAS", "#56b4e9", is_signal=False, direction="down", weighted=True, per_eas=0.03),
}
SIGNALS = tuple(name for name, event_class in CLASSES.items() if event_class.is_signal)
EXTRA_BACKGROUNDS = tuple(name for name, event_class in CLASSES.items() if event_class.per_eas)  # most MC lacks them
EAS = "eas"  # the background that a suppression is quoted for, and that measured events are compared with
NOISE = "noise"  # the most frequent background
FLASH = "flash"  # the background that the last stage has a veto for
MINED = ("mined", "mined_inclined", "mined_noise")  # hard negatives from long streams, which are only trained on
MAY_BE_EMPTY = (*EXTRA_BACKGROUNDS, *MINED)  # samples that are unlike muons, or of which a good model leaves nothing
MEASURED = "exp"  # the sample of measured events, or of pseudo-data; it has no labels, so it is no class
