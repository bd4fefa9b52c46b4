import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import random_events, simulated

from gvdnn.core.errors import UserError
from gvdnn.events.arrays import from_awkward, to_awkward
from gvdnn.events.keys import aliases, content_key, key_of, split_of
from gvdnn.events.prepare import MAX_CHARGE, prepare
from gvdnn.events.selection import Selection, count_clustered, count_strings
from gvdnn.events.table import Events

counts = st.lists(st.integers(0, 12), max_size=8)
seeds = st.integers(0, 1000)


def event(**columns):
    n_hits = len(next(iter(columns.values())))
    hits = {"q": [1.0] * n_hits} | {name: [0.0] * n_hits for name in "txyz"} | columns
    return prepare(from_awkward(ak.Array([{"hits": hits}])))


@given(counts, seeds)
def test_taking_and_masking_agree_with_awkward(counts, seed):
    events, random = random_events(counts, seed), np.random.default_rng(seed)
    array, which = to_awkward(events), random.permutation(len(counts))[:5]
    assert to_awkward(events.take(which)).to_list() == array[which].to_list()
    assert to_awkward(events.keep_hits(events.hits.t > 0)).hits.to_list() == array.hits[array.hits.t > 0].to_list()
    assert events.count(events.hits.t > 0).tolist() == ak.sum(array.hits.t > 0, axis=1).to_list()
    assert to_awkward(Events.concatenate([events, events])).to_list() == 2 * array.to_list()


@given(counts, seeds)
def test_the_order_of_hits_leaves_no_trace_even_with_equal_times(counts, seed):
    events = random_events(counts, seed)
    events = events.with_hits(t=events.hits.t.round(-3))
    order = np.lexsort((np.random.default_rng(seed).random(sum(counts)), events.per_hit(np.arange(len(counts)))))
    first, second = prepare(events), prepare(Events(events.offsets, events.hits.take(order), events.rows))
    for name in "qtxyz":
        np.testing.assert_array_equal(first.hits[name], second.hits[name])
    np.testing.assert_array_equal(first.rows.key, second.rows.key)


def test_prepared_hits_share_no_memory_with_their_input():
    events = prepare(random_events([5, 9]))
    assert not any(np.shares_memory(column, events.hits[name]) for name, column in prepare(events).hits.items())


def test_preparation_drops_sorts_centres_and_counts():
    prepared = event(t=[30.0, np.nan, 10.0, 20.0, 5.0], z=[1, 2, 3, 4, np.inf], q=[1e39, 1, -2, np.nan, 1])
    assert prepared.hits.t.tolist() == [-10, 0, 10]
    assert prepared.hits.index.tolist() == [2, 3, 0]
    assert prepared.hits.q.tolist() == [0, 0, MAX_CHARGE]
    assert (prepared.rows.n_dropped[0], prepared.rows.n_capped[0]) == (2, 3)


@pytest.mark.parametrize("start", [1e12, 1_587_340_800_021_919_932])
def test_large_absolute_times_keep_their_nanoseconds(start):
    assert event(t=[start, start + 1, start + 5]).hits.t.tolist() == [-2, -1, 3]


def test_long_ids_and_time_stamps_survive_a_gap_in_their_column():
    hits, long = [dict.fromkeys("qtxyz", 1.0)], 2**60 + 1
    rows = from_awkward(ak.Array([{"hits": hits, "event_id": v, "time_ns": v} for v in (long, None)])).rows
    assert (rows.event_id.tolist(), rows.time_ns.tolist()) == ([str(long), None], [long, -1])


def test_tilted_strings_are_found_from_x_and_y():
    prepared = event(x=[9.4, 10.6, 11.9, 49.3, 50.6, 10.5], y=[58, 58, 57, 31, 30, -1])
    assert count_strings(prepared, np.ones(6, bool)).tolist() == [3]


def test_a_selection_counts_only_the_marked_hits():
    prepared = event(t=np.arange(9.0), x=[0.0] * 6 + [50, 50, -50])
    everything, all_but_last = np.ones(9, bool), np.arange(9) < 8
    assert Selection.named("h8s3").passes(prepared, everything)
    assert Selection.named("h8s2").passes(prepared, all_but_last)
    assert not Selection.named("h8s3").passes(prepared, all_but_last)
    assert not Selection.named("h9s2").passes(prepared, all_but_last)


def test_clustered_hits_are_those_that_light_can_link():
    z = [0.0, 15.0, 30.0]
    assert count_clustered(event(z=z, t=[0.0, 50.0, 100.0])).tolist() == [3]
    assert count_clustered(event(z=z, t=[0.0, 200.0, 400.0])).tolist() == [0]
    assert count_clustered(event(t=[0.0, 1.0, 2.0])).tolist() == [0]  # one module, three times


def test_the_label_free_cut_does_not_know_up_from_down():
    events = simulated("eas", 300)
    np.testing.assert_array_equal(count_clustered(events), count_clustered(events.with_hits(z=-events.hits.z)))


def test_keys_and_splits_never_change():
    """Stored models rely on them. The key of 0 is the first output of the published SplitMix64."""
    assert key_of(np.array([0]))[0] == 0xE220A8397B1DCDAF
    assert split_of(np.array([0], np.uint64)).tolist() == [int(0xE220A8397B1DCDAF % 100 >= 70)]


def test_events_with_few_or_equal_charges_or_a_fixed_primary_share_no_alias():
    events = random_events([3, 3, 40, 40, 1, 1]).with_rows(key=np.arange(6, dtype=np.uint64))
    events = events.with_hits(q=np.ones(88), **{axis: np.append(events.hits[axis][:86], [0, 0]) for axis in "xyz"})
    primary = {
        "zenith": np.full(6, 120.0),
        "azimuth": np.array([0, 0, 12.7, 12.7, np.nan, np.nan]),
        "energy": np.ones(6),
    }
    events = prepare(events.with_rows(**primary))
    assert all(len(set(keys)) == 6 for keys in aliases(events))


def test_one_primary_resampled_is_not_a_repeat():
    events = prepare(random_events([0, 0, 1, 5, 5, 40, 40]).with_rows(key=np.zeros(7, np.uint64), entry=np.arange(7)))
    keys = content_key(Events.concatenate([events, events]))
    assert (len(set(keys)), keys[:7].tolist()) == (7, keys[7:].tolist())


@given(counts, st.integers(1, 9))
def test_chunks_cover_the_events_in_order(counts, size):
    events = random_events(counts)
    chunks = [to_awkward(chunk).to_list() for chunk in events.chunks(size)]
    assert chunks == [to_awkward(events)[start : start + size].to_list() for start in range(0, len(counts), size)]


def test_splits_have_their_shares_even_for_keys_that_count_up():
    shares = np.bincount(split_of(np.arange(100_000, dtype=np.uint64))) / 100_000
    assert shares == pytest.approx([0.7, 0.15, 0.15], abs=0.005)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"hits": [dict.fromkeys("qtxyz", 1.0)], "run": "first"}, "run must hold whole numbers"),
        ({"pulses": [1]}, "no field 'hits'; there are: pulses"),
        ({"hits": [{"q": 1, "t": 2}]}, "'hits' lacks x, y, z"),
        ({"hits": {"q": [1, 2], "t": [1], "x": [1], "y": [1], "z": [1]}}, "hits.q and hits.t differ in length"),
        ({"hits": {"q": [[1]], "t": [1], "x": [1], "y": [1], "z": [1]}}, "hits.q must hold one list of numbers"),
        ({"hits": {"q": ["one"], "t": [1], "x": [1], "y": [1], "z": [1]}}, "hits.q must hold numbers"),
    ],
)
def test_arrays_of_another_form_are_refused(record, message):
    with pytest.raises(UserError, match=message):
        from_awkward(ak.Array([record]))
