"""The samples of an evaluation, and the settings that they would leave without effect."""

from gvdnn.core.config import Config, refuse_unused
from gvdnn.core.errors import UserError
from gvdnn.evaluation.names import KNOWN, PSEUDO_NEUTRINOS
from gvdnn.evaluation.settings import Evaluation
from gvdnn.samples.classes import CLASSES, EAS, EXTRA_BACKGROUNDS, MEASURED, SIGNALS
from gvdnn.samples.extras import open_extras
from gvdnn.samples.sample import Sample, open_samples

NEUTRINOS_ALONE = {"noise_share": 0, "nu_atm_share": 0.8, "nu_cosm_share": 0.2}  # few nu_atm pass a selection


def samples_of(settings: Evaluation) -> dict[str, Sample]:
    """Open the samples, and refuse a missing file. Nothing is simulated or read yet."""
    data = settings.data
    names = [name for name in (*CLASSES, MEASURED, KNOWN) if data.has(name) or data.files(name)]
    if not names:
        raise UserError("there are no events to evaluate on: give data.eas, data.nu_atm, data.nu_cosm or data.exp")
    samples = open_samples(names, settings, truth=True)
    if data.simulated and EAS in samples:
        sizes = {name: round(ratio * data.events[EAS]) for name, ratio in settings.extra_backgrounds.items()}
        sized = settings.model_copy(update={"data": data.model_copy(update={"events": sizes | data.events})})
        samples |= open_extras([name for name in EXTRA_BACKGROUNDS if name not in samples], sized, data.events[EAS])
    if data.simulated and MEASURED in samples and settings.pseudo_neutrinos:
        pseudo_data = settings.simulation.exp.model_copy(update=NEUTRINOS_ALONE)
        own = settings.model_copy(update={"simulation": settings.simulation.model_copy(update={"exp": pseudo_data})})
        samples[PSEUDO_NEUTRINOS] = Sample(MEASURED, own, [], settings.pseudo_neutrinos, truth=True)
    return samples


def refuse_idle_settings(config: Config, settings: Evaluation, samples: dict[str, Sample]) -> None:
    """Refuse a setting that asks for something which these samples cannot give."""
    has_both = EAS in samples and bool(samples.keys() & SIGNALS)
    if missing := settings.exposure.given.keys() - samples.keys():
        raise UserError(f"exposure.rates_hz.{min(missing)} is given, and data.{min(missing)} is not")
    for key, is_set, works, needs in (
        ("exposure", settings.exposure.is_set, has_both, "data.eas and neutrinos"),
        ("systematics.scan", settings.systematics.scan, has_both, "data.eas and neutrinos"),
        ("umap", settings.umap, {EAS, MEASURED} <= samples.keys(), "data.eas and data.exp"),
        ("calibration", settings.calibration_file, samples.keys() & CLASSES.keys(), "Monte Carlo"),
        *((f"data.events.{x}", settings.data.events.get(x), x in samples, f"data.{x}") for x in EXTRA_BACKGROUNDS),
    ):
        if is_set and not works:
            raise UserError(f"{key} has no effect without {needs}")
    if not settings.data.simulated:
        refuse_unused(
            config, "evaluate", ["seed", "simulation", "extra_backgrounds", "pseudo_neutrinos"], "on events from files"
        )
    if not settings.systematics.scan:
        refuse_unused(config, "evaluate", ["systematics.strengths"], "without systematics.scan")
