import numpy as np
import pytest
from support import hot_channels, measured_run, simulated

from gvdnn.events.detector import Detector
from gvdnn.events.health import Monitor, as_ranges
from gvdnn.events.prepare import prepare
from gvdnn.events.table import Events, constant


def findings(*chunks, level="alarm"):
    monitor = Monitor(Detector.named("baikal"))
    for events in chunks:
        monitor.add(prepare(events).with_rows(source=constant("file", len(events))))
    return [finding for finding in monitor.findings() if finding.level == level]


def test_four_hot_channels_in_one_run_of_ten_are_named():
    runs = [measured_run(run, fault="hot" if run == 6 else None) for run in range(10)]
    (alarm,) = findings(Events.concatenate(runs))
    assert (alarm.run, alarm.kind, alarm.channels) == ("s2020_c04_r0006", "hot_charge", hot_channels(runs[6]))


def test_a_channel_that_fires_in_every_event_is_named():
    (alarm,) = findings(run := measured_run(1, fault="busy"))
    assert (alarm.kind, alarm.channels) == ("hot_rate", hot_channels(run)[:1])


def test_false_early_hits_flag_their_run_only():
    (alarm,) = findings(measured_run(1), measured_run(2, fault="early"), measured_run(3))
    assert (alarm.run, alarm.kind) == ("s2020_c04_r0002", "early_hits")
    assert "13 us early" in alarm.text


@pytest.mark.parametrize("sample", ["eas", "nu_atm", "nu_cosm"])
def test_healthy_monte_carlo_raises_no_alarm_however_bright(sample):
    assert not findings(simulated(sample, 5000))


def test_a_dead_string_is_noticed_but_not_in_a_handful_of_events():
    events = measured_run(1)
    events = events.keep_hits(events.hits.channel // 36 != 2)
    (notice,) = findings(events, level="notice")
    assert set(range(72, 108)) <= set(notice.channels) == set(range(288)) - set(events.hits.channel)
    assert not findings(events.take(np.arange(20)), level="notice")


@pytest.mark.parametrize("parts", [np.split(np.arange(1500), 5), [np.arange(start, 1500, 2) for start in (0, 0, 1)]])
def test_the_rate_comes_from_the_files_with_time_stamps_whether_they_leave_gaps_or_interleave(parts):
    run, monitor = prepare(measured_run(1)), Monitor(None)
    for number, which in enumerate(parts):
        events = run.take(which).with_rows(source=constant(f"file {number}", len(which)))
        if number % 2:
            del events.rows["time_ns"]
        monitor.add(events)
    assert monitor.runs["s2020_c04_r0001"].rate == pytest.approx(50)


def test_channels_are_listed_as_ranges():
    assert as_ranges([3, 72, 73, 74, 80]) == ["3", "72-74", "80"]
