import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from support import read_wandb, simulated
from training.cases import STAGES, card, samples_of, settings_of, train

import gvdnn
from gvdnn.events.keys import Split
from gvdnn.events.selection import Selection
from gvdnn.events.table import Events
from gvdnn.io.parquet import write_events
from gvdnn.networks.gate import OPEN
from gvdnn.pipeline.scores import score
from gvdnn.pipeline.status import Status
from gvdnn.training.datamodule import StageData
from gvdnn.training.optimizers import MuonAndAdamW
from gvdnn.training.plans import plan_of

ALL_STAGES = (*STAGES, "reconstruction")


@pytest.fixture(scope="module")
def samples():
    return samples_of(settings_of())


def test_a_run_leaves_a_model_of_plain_data_that_says_simulated(trained):
    names = {f"{stage}.{suffix}" for stage in ALL_STAGES for suffix in ("json", "safetensors", "seen.npy")}
    assert {path.name for path in trained.model.iterdir()} == names
    assert all(card(trained.output, stage)["trained_on"]["simulated"] for stage in STAGES)
    assert "Figures on simulated test events" in trained.stdout
    assert json.loads((trained.output / "_run.json").read_text())["status"] == "finished"
    assert len(list(trained.output.glob("wandb/offline-run-*/*.wandb"))) == 1


def test_every_stage_records_the_events_that_it_has_seen(trained, samples):
    for stage in gvdnn.Pipeline.load(trained.model).stages.values():
        seen = {split: np.isin(events.rows.key, stage.seen).mean() for split, events in samples["eas"].events.items()}
        assert seen == {Split.TRAIN: 1, Split.VALIDATION: 1, Split.TEST: 0}


def test_the_offline_wandb_run_holds_config_losses_figures_plots_and_model(trained):
    run = read_wandb(trained.output)
    assert run.config["stages"]["noise_filter"]["da"]["mixture"] == {"eas": 2, "nu_atm": 1, "nu_cosm": 1}  # resolved
    terms = ("class_loss", "t_res_loss", "screen_loss", "domain_loss", "domain_accuracy", "lambda")
    assert {f"noise_filter-train/{term}" for term in terms} | {"nu_selection-train/focal_loss"} <= run.history
    assert {f"{stage}/working_points" for stage in STAGES} <= run.history
    recall = card(trained.output, "eas_suppression")["metrics"]["recall"]
    assert run.summary["eas_suppression/recall"] == recall
    assert run.artifact_files > {path.name for path in trained.model.iterdir()}
    assert run.exit_code == 0
    assert run.step_metrics == {f"{stage}-*": "trainer/global_step" for stage in ALL_STAGES}
    assert (run.name, run.tags, run.notes) == ("first try", ["baseline", "2020"], "all stages")
    (table,) = trained.output.glob("wandb/offline-run-*/files/media/table/figures*")
    rows = pd.DataFrame(**{key: json.loads(table.read_text())[key] for key in ("columns", "data")})
    assert (
        rows.set_index(["stage", "figure"]).value["eas_suppression", "neutrino recall, after h8s2"] == recall["value"]
    )


def test_the_stages_learn(trained, samples):
    assert card(trained.output, "eas_suppression")["metrics"]["eas_passing"]["value"] < 0.12
    assert card(trained.output, "noise_filter")["metrics"]["hit_precision_at_0.5"]["value"] > 0.91
    assert card(trained.output, "noise_filter")["metrics"]["hit_recall_at_0.5"]["value"] > 0.91
    assert card(trained.output, "nu_selection")["metrics"]["flash_passing_of_triggers"]["value"] < 0.05
    pipeline = gvdnn.Pipeline.load(trained.model)
    last, passed = pipeline.stages["nu_selection"], []
    last.network.veto.cut.fill_(OPEN)  # its price is not the first head's doing
    for name in ("nu_atm", "nu_cosm"):
        verdicts = pipeline.judge(samples[name].events[Split.TEST], cascade=False)
        passed += list(verdicts.rows.nu_logit[verdicts.at_reference] >= last.card.threshold.logit)
    assert np.mean(passed) > 0.75


@pytest.mark.parametrize(("stage", "max_lambda"), list(zip(STAGES, (0.05, 1, 0.01), strict=True)))
def test_lambda_rises_linearly_and_the_best_weights_are_kept(trained, stage, max_lambda):
    log = pd.read_csv(trained.output / "logs" / stage / "metrics.csv")
    steps = log.dropna(subset="train/lambda")
    np.testing.assert_allclose(steps["train/lambda"], max_lambda * steps.step / 119, rtol=1e-5)
    assert steps[["train/domain_loss", "train/domain_accuracy"]].notna().all(axis=None)
    best_step = log.step[log["val/loss"].idxmin()] + 1
    assert card(trained.output, stage)["trained_on"]["best_step"] == best_step
    best = torch.load(trained.output / "checkpoints" / f"{stage}.ckpt", weights_only=True)["state_dict"]
    for name, tensor in gvdnn.Pipeline.load(trained.model).stages[stage].network.state_dict().items():
        assert torch.equal(tensor, best[f"network.{name}"]) or name in (
            "gate.cut",
            "veto.cut",
        )  # which are set after training


def test_the_first_threshold_keeps_99_percent_of_validation_neutrinos_after_h8s2(trained, samples):
    stage = gvdnn.Pipeline.load(trained.model).stages["eas_suppression"]
    kept = selected = 0
    for name in ("nu_atm", "nu_cosm"):
        events = samples[name].events[Split.VALIDATION]
        logits = score(stage.network, events)[Selection(8, 2).passes(events, events.hits.signal)]
        kept += np.sum(logits >= stage.card.threshold.logit - 1e-4) / len(events)
        selected += len(logits) / len(events)
    assert 0.99 <= kept / selected < 0.997


def test_a_sample_too_small_for_one_in_a_million_gives_its_highest_threshold_and_says_so(trained, samples):
    pipeline = gvdnn.Pipeline.load(trained.model)
    last = pipeline.stages["nu_selection"].card.threshold
    pipeline.stages["nu_selection"].network.veto.cut.fill_(OPEN)  # it is set afterwards
    verdicts = pipeline.judge(eas := samples["eas"].events[Split.VALIDATION], cascade=True)
    assert last.logit == pytest.approx(verdicts.rows.nu_logit[verdicts.status >= Status.rejected].max(), abs=1e-4)
    assert not last.reaches_target
    assert last.how.startswith(f"The {len(eas)} EAS triggers are too few to set a suppression of 1,000,000")
    assert last.how in trained.stdout


def test_the_card_has_the_whole_cascades_figures_on_test_events(trained, samples):
    pipeline = gvdnn.Pipeline.load(trained.model)
    last = pipeline.stages["nu_selection"].card
    for name in ("eas", "nu_atm", "flash"):
        verdicts = pipeline.judge(events := samples[name].events[Split.TEST], cascade=False)
        measured = last.performance.classes[name]
        assert measured.passing(last.threshold.logit).passed == np.sum(verdicts.status == Status.candidate)
        assert measured.at_reference.value == pytest.approx(verdicts.at_reference.mean())
        assert measured.rate_hz == pytest.approx(len(events) / events.rows.live_time.sum())


@pytest.mark.parametrize("stage", STAGES)
def test_the_domain_loss_reaches_the_encoder_reversed_and_scaled_by_lambda(samples, stage):
    plan = plan_of(
        settings_of(f"stages.{stage}.da.weight=1", "encoder.nu_selection.architecture.doubtful_hits=null"), stage
    )
    batch, module = StageData(samples, plan.settings, plan.recipe, 100, 0).batches()[0], plan.new_module()
    weight = module.network.encoder.blocks[0].project_in.weight

    def gradient(strength):
        module.adversary.strength = strength
        return torch.autograd.grad(module.training_step(batch, 0)["loss"], weight)[0]

    logits = module.adversary.head(module.network(batch.events).latent[-len(batch.measured) :])[:, 0]
    (plain,) = torch.autograd.grad(torch.nn.BCEWithLogitsLoss()(logits, batch.measured.float()), weight)
    assert plain.abs().max() > 1e-5
    torch.testing.assert_close(gradient(2.0) - gradient(0.0), -2 * plain, atol=1e-6, rtol=1e-3)


def test_a_reloaded_optimiser_takes_the_steps_of_an_unbroken_one():
    def weights(reload_at):
        torch.manual_seed(0)
        layer, inputs = torch.nn.Linear(16, 16), torch.randn(8, 16)
        optimizer = MuonAndAdamW(list(layer.parameters()), 0.01, 0.0)
        for step in range(4):
            if step == reload_at:
                state, optimizer = optimizer.state_dict(), MuonAndAdamW(list(layer.parameters()), 1.0, 0.0)
                optimizer.load_state_dict(state)
            optimizer.zero_grad()
            layer(inputs).square().sum().backward()
            optimizer.step()
        assert len(optimizer.state) == 2
        return torch.nn.utils.parameters_to_vector(layer.parameters())

    assert torch.equal(weights(reload_at=2), weights(reload_at=None))


def test_the_top_level_lambda_overrides_each_stages_own():
    training = settings_of("da.max_lambda=0")
    assert [plan_of(training, stage).settings.da.max_lambda for stage in STAGES] == [0, 0, 0]


def test_without_measured_events_training_says_that_it_does_not_adapt(tmp_path, capsys):
    train(tmp_path, "stage=eas_suppression", "data.events.exp=0")
    assert "without domain adaptation" in capsys.readouterr().out
    assert not card(tmp_path, "eas_suppression")["trained_on"]["adapted"]


def test_the_same_seed_gives_the_same_model(tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        train(tmp_path / name, "stage=noise_filter", f"seed={seed}")
    a, b, c = (card(tmp_path / name, "noise_filter")["weights_sha256"] for name in "abc")
    assert a == b != c


def test_the_published_encoder_trains_behind_an_upstream_filter_into_a_whole_model(trained, tmp_path):
    sizes = ("encoder.nu_selection.batch_size=16", "encoder.nu_selection.domain_batch_size=4")
    train(tmp_path, "stage=nu_selection", f"upstream={trained.model}", "encoder=paper", *sizes)
    assert list(gvdnn.Pipeline.load(tmp_path).stages) == list(ALL_STAGES)
    assert card(tmp_path, "noise_filter") == card(trained.output, "noise_filter")
    assert card(tmp_path, "nu_selection")["architecture"]["width"] == 128


def test_without_an_upstream_model_the_noise_filter_is_trained_first(tmp_path, capsys):
    train(tmp_path, "stage=nu_selection")
    assert "noise_filter is trained first" in capsys.readouterr().out
    assert list(gvdnn.Pipeline.load(tmp_path).stages) == ["noise_filter", "nu_selection"]


def test_an_upstream_model_needs_a_noise_filter(trained, tmp_path):
    shutil.copytree(trained.model, tmp_path / "first", ignore=shutil.ignore_patterns("n*", "r*"))
    with pytest.raises(gvdnn.UserError, match="first: the upstream model has no noise_filter"):
        train(tmp_path / "out", "stage=nu_selection", f"upstream={tmp_path / 'first'}")


def test_a_loss_that_turns_nan_stops_the_run_and_saves_no_model(tmp_path):
    with pytest.raises(gvdnn.UserError, match=r"noise_filter: the loss turned (nan|inf) by step \d"):
        train(tmp_path, "stage=noise_filter", "encoder.noise_filter.optimizer.lr=1e30")
    assert not (tmp_path / "model").exists()


def test_fine_tuning_a_frozen_encoder_changes_only_the_head_and_remembers_what_was_seen(trained, tmp_path):
    train(tmp_path, "stage=eas_suppression", f"init.model={trained.model}", "init.freeze=true", "seed=1")
    before, after = (gvdnn.Pipeline.load(model).stages["eas_suppression"] for model in (trained.model, tmp_path))
    same = {name: torch.equal(w, before.network.state_dict()[name]) for name, w in after.network.state_dict().items()}
    assert all(is_same == name.startswith(("encoder.", "gate.cut")) for name, is_same in same.items())
    assert after.card.trained_on.started_from == before.card.weights_sha256
    assert set(before.seen) < set(after.seen)


def test_a_stage_can_share_another_stages_encoder_if_it_has_its_shape(trained, tmp_path):
    shared = (f"init.model={trained.model}", "init.stage=noise_filter", "init.freeze=true")
    train(tmp_path, "stage=nu_selection", f"upstream={trained.model}", *shared)
    stages = gvdnn.Pipeline.load(tmp_path).stages
    for name in ("blocks.2.project_in.weight", "embedding.pair.weight"):
        assert torch.equal(*(stages[stage].network.encoder.state_dict()[name] for stage in STAGES[1:]))
    with pytest.raises(
        gvdnn.UserError, match=r"its noise_filter has another shape than encoder\.eas_suppression: heads"
    ):
        train(tmp_path / "other", "stage=eas_suppression", "encoder.eas_suppression.architecture.heads=4", *shared)


def test_fine_tuning_takes_the_sizes_of_its_start_and_adds_a_stage_that_it_lacks(tmp_path, capsys):
    train(tmp_path / "narrow", "stage=noise_filter", "encoder.noise_filter.architecture.width=16")
    train(tmp_path / "tuned", "stage=noise_filter", f"init.model={tmp_path / 'narrow'}")
    assert "noise_filter takes the sizes of the network that it starts from: width=16" in capsys.readouterr().out
    assert card(tmp_path / "tuned", "noise_filter")["architecture"]["width"] == 16
    train(tmp_path / "all", "stage=all", f"init.model={Path(__file__).parents[1] / 'released/files/model'}")
    started = [bool(card(tmp_path / "all", stage)["trained_on"]["started_from"]) for stage in ALL_STAGES]
    assert started == [True, True, True, False]


STANDINS = Path(__file__).parents[1] / "standins"
SOURCES = {"eas": "mc.h5:muatm", "nu_atm": "mc.h5:nuatm", "nu_cosm": "mc.h5:nue2", "exp": "exp.h5:exp_full"}


def files(**changes):
    return [f"data.{name}={STANDINS}/{source}" for name, source in (SOURCES | changes).items() if source]


def test_all_stages_train_from_the_collaborations_files(tmp_path):
    train(tmp_path, "stage=all", *files(nu_atm="mc/nuatm/*.root", exp="exp"))
    assert list(gvdnn.Pipeline.load(tmp_path).stages) == list(ALL_STAGES)
    trained_on = card(tmp_path, "noise_filter")["trained_on"]
    assert (trained_on["simulated"], trained_on["adapted"]) == (False, True)
    assert sum(trained_on["samples"]["nu_atm"][split] for split in ("train", "validation", "test")) == 414


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"eas": "exp.h5:exp_reco"}, r"exp\.h5:exp_reco.*: has no truth for its hits, so it cannot be data\.eas"),
        ({"eas": "mc.h5:nuatm", "nu_atm": "mc.h5:muatm"}, r"up-going events, so it cannot be data\.eas"),
        ({"nu_atm": "mc.h5"}, r"mc\.h5:muatm/part_1000: is in both data\.eas and data\.nu_atm"),
        ({"nu_cosm": None}, r"data\.nu_cosm= is required"),
    ],
)
def test_files_in_the_wrong_role_are_refused(tmp_path, changes, message):
    with pytest.raises(gvdnn.UserError, match=message):
        train(tmp_path, *files(**changes))


def test_a_class_with_no_events_is_refused(tmp_path):
    for name in ("eas", "nu_atm", "nu_cosm"):
        (tmp_path / f"{name}.csv").write_text("event,q,t,x,y,z,signal\n")
    with pytest.raises(gvdnn.UserError, match=r"eas\.csv: the sample eas has 0 events"):
        train(tmp_path / "out", *(f"data.{name}={tmp_path}/{name}.csv" for name in ("eas", "nu_atm", "nu_cosm")))


def test_a_calibration_distorts_monte_carlo_alone_and_is_recorded(tmp_path, samples):
    (tmp_path / "c.json").write_text(json.dumps({"charge_scale": {"value": 2, "error": 0.1}}))
    train(tmp_path / "run", "stage=eas_suppression", f"calibration={tmp_path}/c.json")
    stage = gvdnn.Pipeline.load(tmp_path / "run").stages["eas_suppression"]
    assert stage.card.trained_on.calibration.values == {"charge_scale": 2}

    calibrated, logits = samples_of(settings_of(), ["nu_atm", "nu_cosm"], stage.card.trained_on.calibration), []
    assert calibrated["exp"].fingerprint == samples["exp"].fingerprint
    for name in ("nu_atm", "nu_cosm"):
        events = calibrated[name].events[Split.VALIDATION]
        assert events.hits.q.sum() == pytest.approx(2 * samples[name].events[Split.VALIDATION].hits.q.sum(), rel=1e-4)
        logits += list(score(stage.network, events.take(Selection(8, 2).passes(events, events.hits.signal))))
    assert min(abs(np.array(logits) - stage.card.threshold.logit)) < 1e-6  # a calibrated neutrino set it


def test_fine_tuning_the_pretrained_model_keeps_the_record_of_what_it_has_seen(tmp_path):
    train(tmp_path, "stage=eas_suppression", "init.model=pretrained")
    stage = gvdnn.Pipeline.load(tmp_path).stages["eas_suppression"]
    assert (stage.card.trained_on.unlisted_seed, len(stage.seen) > 0) == (0, True)


def test_every_stage_adapts_by_default(trained):
    assert [card(trained.output, stage)["trained_on"]["adapted"] for stage in STAGES] == [True] * 3


def test_the_device_is_printed_and_recorded(trained):
    device = json.loads((trained.output / "_run.json").read_text())["device"]
    assert device.startswith(("cpu", "cuda:0"))
    assert f"Training runs on {device}" in trained.stdout


@pytest.fixture
def own_files(tmp_path):
    for name in ("eas", "nu_atm", "nu_cosm"):
        (tmp_path / name).mkdir()
        write_events(simulated(name, 1000), tmp_path / name / "a.parquet")
    return [f"data.{name}={tmp_path / name}" for name in ("eas", "nu_atm", "nu_cosm")]


def test_a_model_of_files_records_them_and_counts_their_copies_once(tmp_path, own_files, capsys):
    shutil.copy(tmp_path / "eas/a.parquet", tmp_path / "eas/b.parquet")
    train(tmp_path / "out", "stage=eas_suppression", *own_files)
    assert "eas: 1,000 events are left out, since they repeat earlier ones" in capsys.readouterr().out
    trained_on = card(tmp_path / "out", "eas_suppression")["trained_on"]
    assert sum(trained_on["samples"]["eas"][split] for split in ("train", "validation", "test")) == 1000
    assert trained_on["files"]["eas"] == [str(tmp_path / "eas")]


def test_a_model_takes_the_conventions_of_its_own_training_events(tmp_path, own_files):
    def in_counts(events):
        return events.with_hits(q=25 * events.hits.q)

    for name in ("eas", "nu_atm", "nu_cosm"):
        write_events(in_counts(simulated(name, 1000)), tmp_path / name / "a.parquet")
    train(tmp_path / "out", "stage=eas_suppression", *own_files, "data.events.exp=0")
    pipeline, events = gvdnn.Pipeline.load(tmp_path / "out"), simulated("eas", 300, seed=8)
    pipeline.refuse_unfamiliar(in_counts(events))
    with pytest.raises(gvdnn.UserError, match="another unit than photoelectrons"):
        pipeline.refuse_unfamiliar(events)


def test_an_exclusion_that_matches_nothing_is_refused_also_when_the_samples_come_from_the_cache(tmp_path, own_files):
    for _ in range(2):
        assert samples_of(settings_of(*own_files, "exclude.channels=[17]"))
        with pytest.raises(gvdnn.UserError, match="2888"):
            samples_of(settings_of(*own_files, "exclude.channels=[17,2888]"))


def test_a_sweep_can_rank_by_agreement_with_the_measured_events(tmp_path, own_files):
    """Measured events that are EAS agree with EAS, and those that are half neutrinos do not."""
    mixed = Events.concatenate([simulated("eas", 1000, seed=8), simulated("nu_cosm", 1000, seed=8)])
    write_events(simulated("eas", 4000), tmp_path / "eas.parquet")  # chance alone gives a few events a large distance
    files, results = (*own_files, f"data.eas={tmp_path}/eas.parquet"), []
    for name, events in (("alike", simulated("eas", 2000, seed=9)), ("mixed", mixed)):
        write_events(events, tmp_path / f"{name}.parquet")
        settings = ("stage=eas_suppression", "init.model=pretrained", "rank_by=agreement", *files)
        results.append(train(tmp_path / name, *settings, f"data.exp={tmp_path}/{name}.parquet"))
        assert results[-1] == card(tmp_path / name, "eas_suppression")["metrics"]["disagreement"]["value"]
    assert results[0] < 0.25 < 0.4 < results[1]
    with pytest.raises(gvdnn.UserError, match="rank_by=agreement compares"):
        train(tmp_path / "none", *settings)


def test_a_released_model_can_be_given_a_gate_and_keeps_its_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("gvdnn.training.gating.MAX_LOSS", 0.05)  # so that these few events can set its cut
    released = Path(__file__).parents[1] / "released/files/model"
    settings = (f"init.model={released}", "init.freeze=all", "trainer.max_steps=60", "data.events.exp=0")
    train(tmp_path, "stage=eas_suppression", "encoder.eas_suppression.batch_size=128", *settings)
    before, after = (gvdnn.Pipeline.load(model).stages["eas_suppression"] for model in (released, tmp_path))
    assert all(torch.equal(w, after.network.state_dict()[name]) for name, w in before.network.state_dict().items())
    metrics = after.card.metrics
    assert metrics["gate_neutrinos_lost"]["low"] < 0.05
    assert metrics["gate_eas_going_on"]["value"] < 0.7


def test_with_too_few_neutrinos_to_vouch_for_it_the_gate_lets_every_event_go_on(trained):
    assert card(trained.output, "eas_suppression")["metrics"]["gate_eas_going_on"]["value"] == 1
