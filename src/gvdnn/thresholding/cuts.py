"""Setting the last stage's two cuts, its threshold and its veto's, which depend on each other."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gvdnn.networks.gate import OPEN
from gvdnn.networks.veto import PENALTY
from gvdnn.pipeline.stage import Stage
from gvdnn.samples.classes import EAS, FLASH
from gvdnn.statistics.thresholds import passes
from gvdnn.thresholding.gathered import Gathered
from gvdnn.thresholding.setting import Setting, set_threshold
from gvdnn.thresholding.vetoing import are_enough, cut_for, has_learnt_veto, veto_cut_of, with_veto_cut


def classes_that_set(last: Stage, gathered: Mapping[str, Gathered]) -> list[str]:
    """Return the classes that set a cut: the EAS, and the flashes if they can set the veto's."""
    n_flashes = gathered[FLASH].totals.others.triggers.count if FLASH in gathered else 0
    if has_learnt_veto(last) and are_enough(n_flashes) and all(own.has_veto_logits for own in gathered.values()):
        return [EAS, FLASH]
    return [EAS]


def with_new_cuts(last: Stage, used: Mapping[str, Gathered], suppression: float) -> tuple[Stage, Setting]:
    """Return the stage with its new cuts and without figures. Without flashes, the veto keeps its cut."""
    if FLASH in used:
        setting, veto_cut = _both(used[EAS], used[FLASH], suppression)
        last = with_veto_cut(last, veto_cut)
    else:
        setting = _threshold(used[EAS], veto_cut_of(last), suppression)
    card = last.card.model_copy(update={"threshold": setting.threshold, "metrics": {}, "performance": None})
    return replace(last, card=card), setting


def _both(eas: Gathered, flashes: Gathered, suppression: float) -> tuple[Setting, float]:
    """The veto also stops some EAS, so a second round lowers the threshold. That can only tighten the veto."""
    first = _threshold(eas, OPEN, suppression)
    second = _threshold(eas, _veto_cut(flashes, first), suppression)
    drop = first.threshold.logit - second.threshold.logit
    setting = second if 0 < drop < PENALTY / 2 else first  # far lower, it would let the vetoed events pass
    return setting, _veto_cut(flashes, setting)


def _threshold(eas: Gathered, veto_cut: float, suppression: float) -> Setting:
    return set_threshold(replace(eas, veto_cut=veto_cut).tail(is_test=False), suppression)


def _veto_cut(flashes: Gathered, setting: Setting) -> float:
    tail = flashes.tail(is_test=False)
    passing = [rows.veto_logit[passes(rows.logit, setting.threshold.logit)] for rows in tail.chunks]
    return cut_for(np.concatenate(passing), tail.totals.triggers.count)
