"""How the user's files map to our columns."""

from pydantic import Field, NonNegativeInt, PositiveFloat, field_validator

from gvdnn.anais.modules import MAX_MODULES
from gvdnn.anais.waveforms.features import EXTRA, PAPER
from gvdnn.anais.waveforms.pulses import Digitizer
from gvdnn.core.errors import UserError
from gvdnn.events.table import Columns

PMTS = ("pmt0", "pmt1")
IDENTITY = ("time", "run", "event")
VETOES = ("multiplicity", "since_muon")
FACTS = ("detector", "energy", *VETOES, "triggered")  # what a file may say about any event
MEASURED = ("nphe", "t0", "rms0", "rms1")  # and what a feature table may hold beside the features
COLUMNS = (*PMTS, *IDENTITY, *FACTS, *MEASURED, *PAPER, *EXTRA)


class Input(Digitizer):
    names: dict[str, str]
    keep: list[str]
    detector: NonNegativeInt | None
    module_prefix: str | None = Field(min_length=1)
    modules: int | None = Field(ge=1, le=MAX_MODULES)
    coincidence: PositiveFloat  # s
    vetoed: bool

    @field_validator("names")
    @classmethod
    def _are_ours(cls, names: dict[str, str]) -> dict[str, str]:
        if unknown := [name for name in names if name not in COLUMNS]:
            raise ValueError(f"{unknown[0]} is not one of {', '.join(COLUMNS)}")
        return names

    def names_of(self, slot: int | None) -> dict[str, str]:
        """Return the file's name for each of our columns. `slot` is the module, in a file that has them all."""
        names = {name: self.names.get(name, name) for name in COLUMNS}
        if slot is None:
            if any("{module" in name or "{channel" in name for name in names.values()):
                raise UserError("input.names has {module} or {channel}, so input.modules must give their number")
            return names
        try:
            own = {
                ours: theirs.format(module=slot, channel=2 * slot + int(ours.endswith("1")))
                for ours, theirs in names.items()
            }
        except (KeyError, IndexError, ValueError, AttributeError):
            raise UserError("between braces, input.names takes only {module} and {channel}") from None
        if own["pmt0"] == names["pmt0"] and own["P1"] == names["P1"]:
            raise UserError(
                "input.modules needs names with {module} or {channel}, as in input.names.pmt0=wf[{channel}]"
            )
        return own

    def require_detector(self, events: Columns) -> None:
        if "detector" not in events:
            raise UserError(
                "no column detector; set input.names.detector, input.detector for a single module, or "
                "input.module_prefix if each module has its own file"
            )

    def require_energy(self, events: Columns) -> None:
        """Refuse a mistyped name, which the light yield would otherwise replace. An empty name asks for that."""
        if "energy" not in events and self.names.get("energy", "energy") not in ("energy", ""):
            raise UserError(f"no column for input.names.energy={self.names['energy']}")

    def require_vetoes(self, events: Columns, muon_veto: float) -> None:
        if self.vetoed:
            return
        if "multiplicity" not in events:
            raise UserError(
                "no column multiplicity, which the single-hit cut needs, and no coincident events from which to derive "
                "it; set input.names.multiplicity, or input.vetoed=true if the events have had that cut and the veto"
            )
        if muon_veto and "since_muon" not in events:
            raise UserError(
                "no column since_muon, which the muon veto needs; set input.names.since_muon, muon_veto=0 to do "
                "without a veto, or input.vetoed=true if the events have had it and the single-hit cut"
            )
