"""The sentences that keep figures on gvdnn's simulators from being taken for a collaboration's."""

from collections.abc import Iterable

SIMULATED_MODEL = "The model was trained on events simulated by gvdnn, not on a collaboration's Monte Carlo."


def simulated_notice(samples: Iterable[str]) -> str:
    """Say that the named samples come from a simulator of gvdnn."""
    return f"Simulated by gvdnn: {', '.join(samples)}. These figures are not a collaboration's."
