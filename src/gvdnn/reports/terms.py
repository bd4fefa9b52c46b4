"""The terms that a page's first screen defines, so that every page defines them alike."""

from gvdnn.events.selection import REFERENCE
from gvdnn.statistics.estimates import CONFIDENCE

MEANINGS = {
    "EAS": "an extensive air shower, whose down-going muons are the main background.",
    "nu_atm, nu_cosm": "atmospheric and cosmic neutrinos.",
    "MC": "Monte Carlo, that is, simulated events with their truth.",
    "Candidate": "an event that passes every cut at the model's own thresholds. It is false if it is no neutrino.",
    str(REFERENCE): (
        f"at least {REFERENCE.hits} signal hits on {REFERENCE.strings} strings, which is the paper's selection. "
        "Others are named alike. Filtered hits are those that the noise filter keeps."
    ),
    "Suppression": f"the number of EAS with {REFERENCE} on filtered hits for each false candidate from EAS.",
    "Recall": "the fraction of neutrinos, or of signal hits, that pass.",
    "Logit": "a network's score, ln(p / (1 - p)) for its probability p.",
    "Excess": "how many times as often data passes a threshold as simulated EAS do.",
    "Brackets": f"hold central {CONFIDENCE:.0%} intervals, and limits hold at {(1 + CONFIDENCE) / 2:.0%}.",
}


def terms(*names: str) -> dict[str, str]:
    """Return the named terms with their meanings, as `Page.terms` takes them."""
    return {name: MEANINGS[name] for name in names}
