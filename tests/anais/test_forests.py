import gzip

import numpy as np
import pandas as pd
import pytest
import xgboost
from anais.cases import stump
from hypothesis import given
from hypothesis import strategies as st

from gvdnn.anais.forests.adaboost import separation
from gvdnn.anais.forests.forest import Forest, Split, stack
from gvdnn.anais.forests.tmva import read_weights
from gvdnn.anais.inputs.formula import Formula
from gvdnn.core.errors import UserError

WEIGHTS = """<MethodSetup Method="BDT::BDT">
<GeneralInfo><Info name="AnalysisType" value="Classification"/></GeneralInfo>
<Options><Option name="BoostType">AdaBoost</Option><Option name="UseYesNoLeaf">True</Option>
<Option name="DoPreselection">False</Option></Options>
<Variables><Variable VarIndex="1" Expression="b"/><Variable VarIndex="0" Expression="a"/></Variables>
<Transformations/><Weights>
<BinaryTree boostWeight="3"><Node pos="s" NCoef="0" IVar="1" Cut="0.1" cType="0">
<Node pos="l" nType="1"/><Node pos="r" nType="-1"/></Node></BinaryTree>
<BinaryTree boostWeight="1"><Node pos="s" nType="1"/></BinaryTree>
</Weights></MethodSetup>"""


def magic(shared_data, name):
    return pd.read_csv(shared_data / f"tmva/magic04_{name}.csv", engine="pyarrow")  # it rounds correctly


def test_a_small_weights_file_by_hand(tmp_path):
    (tmp_path / "w.xml").write_text(WEIGHTS)
    score = read_weights(tmp_path / "w.xml").score({"a": [9, 9, np.nan], "b": [0.1, 0.09, 1]})
    np.testing.assert_array_equal(score, [1.0, -0.5, np.nan])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("<Transformations/>", '<Transformations><Transform Name="Gauss"/></Transformations>', "VarTransform=Gauss"),
        ('NCoef="0"', 'NCoef="3"', "UseFisherCuts"),
        (">True<", ">False<", "UseYesNoLeaf"),
        (">False<", ">True<", "DoPreselection"),
        ("Classification", "Multiclass", "Multiclass"),
        ("AdaBoost", "RealAdaBoost", "RealAdaBoost"),
        ("BDT::BDT", "MLP::MLP", "not the weights file"),
        ('IVar="1"', 'IVar="2"', "input that the forest does not have"),
        ("</MethodSetup>", "", "cannot be read"),
    ],
)
def test_what_cannot_be_evaluated_is_refused(tmp_path, old, new, cause):
    (tmp_path / "w.xml").write_text(WEIGHTS.replace(old, new))
    with pytest.raises(UserError, match=rf"w\.xml.*{cause}"):
        read_weights(tmp_path / "w.xml")


@pytest.mark.parametrize(("forest", "responses"), [("BDT", "tmva_test_response"), ("BDTG", "tmva_grad_test_response")])
def test_responses_equal_tmvas(shared_data, forest, responses):
    expected = magic(shared_data, responses)
    forest = read_weights(shared_data / f"tmva/magic04_{forest}.weights.xml")
    score = forest.score(magic(shared_data, "split").loc[expected.row])
    np.testing.assert_allclose(score, expected.tmva_response, rtol=0, atol=1e-15)


def test_inputs_on_the_cuts_fall_as_in_tmva(shared_data):
    cases = magic(shared_data, "tmva_edge_cases")
    score = read_weights(shared_data / "tmva/magic04_BDT.weights.xml").score(cases)
    np.testing.assert_array_equal(np.nan_to_num(score, nan=-999), cases.tmva_response)


def test_adaboost_grows_tmvas_trees_and_ranks_as_it_does(stage, shared_data):
    table, expected = magic(shared_data, "split"), magic(shared_data, "tmva_ranking")
    train, theirs = table[table.split == "train"], read_weights(shared_data / "tmva/magic04_BDT.weights.xml").forest
    signal = train.label.to_numpy() == 1
    ours, importance = stage.adaboost.fit(train, signal, theirs.inputs)
    assert ours.splits == theirs.splits
    np.testing.assert_allclose(ours.score(table), theirs.score(table), atol=1e-7)
    np.testing.assert_allclose(importance, expected.importance, atol=5e-5)  # TMVA prints four digits
    separations = [separation(train[name].to_numpy(), signal) for name in expected.variable]
    np.testing.assert_allclose(separations, expected.separation, atol=1e-6)


def test_adaboost_copes_with_disjoint_and_with_equal_populations(stage):
    signal = np.arange(200) < 100
    forest, _ = stage.adaboost.fit({"n0": signal * 5}, signal, ["n0"])
    assert list(forest.score({"n0": [0, 5]})) == pytest.approx([-1, 1])
    assert separation(signal * 5, signal, integer=True) == 1
    with pytest.raises(UserError, match="no input tells"):
        stage.adaboost.fit({"x": np.ones(200)}, signal, ["x"])


def test_our_scores_are_xgboosts_logits(study):
    forest, _, native = study.classifiers["XGBoost"]
    test = study.populations.test
    booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(native))
    expected = booster.inplace_predict(stack(test, forest.inputs).T, predict_type="margin")
    np.testing.assert_allclose(forest.score(test), expected, atol=1e-4)


trees = st.recursive(
    st.floats(-1, 1), lambda tree: st.builds(Split, st.integers(0, 1), st.sampled_from([0.0, 1.0, 2.0]), tree, tree)
)


@given(st.lists(trees, max_size=4))
def test_the_kernel_equals_a_walk_down_each_tree(trees):
    def walk(tree, row):
        while isinstance(tree, Split):
            tree = tree.above if row[tree.input] >= tree.cut else tree.below
        return tree

    rows = np.random.default_rng(0).integers(-1, 3, (600, 2))
    score = Forest.of(["a", "b"], trees).score({"a": rows[:, 0], "b": rows[:, 1]})
    assert list(score) == [sum(walk(tree, row) for tree in trees) for row in rows]


@pytest.mark.parametrize(
    ("text", "value"),
    [("(a-b)/(a+b)", 0.5), ("TMath::Log(b)", 0), ("2*a^2", 18), ("-n[1]+e.x", 3), ("Energy (keV)", 7), ("exit()", 8)],
)
def test_formulas_are_arithmetic_and_anything_else_is_a_name(text, value):
    assert Formula(text)({"a": 3, "b": 1, "n[1]": 2, "e.x": 5, "Energy (keV)": 7, "exit()": 8}) == value


RANGES = "".join(f'<Class><Ranges><Range Index="0" Min="0" Max="{top}"/></Ranges></Class>' for top in (1, 9, 4))
NORMALISE = f'<Transformations><Transform Name="Normalize">{RANGES}</Transform></Transformations>'


@pytest.mark.parametrize(
    ("name", "weights", "column", "scores"),
    [
        ("converted.xml", stump(options=""), "a", [-1, 1, 1]),
        ("w.xml.gz", stump(), "a", [-1, 1, 1]),
        ("normalised.xml", stump(cut=0, transform=NORMALISE), "a", [-1, -1, 1]),
        ("cosine.xml", stump("TMath::Cos(a)", cut=0), "a", [1, 1, -1]),
        ("label.xml", stump("a/b", "ratio"), "ratio", [-1, 1, 1]),
        ("expression.xml", stump("a/b", "ratio"), "a/b", [-1, 1, 1]),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_forests_as_other_programs_write_them(run, tmp_path, name, weights, column, scores):
    (tmp_path / name).write_bytes(gzip.compress(weights.encode()) if name.endswith(".gz") else weights.encode())
    (tmp_path / "t.csv").write_text(f"{column},run,note\n0.5,3,x\n1.5,3,y\n3,4,z\n")
    rows = pd.read_parquet(run("predict", f"model={name}", "input=t.csv", "anais.input.keep=[note]"))
    assert (list(rows.score), list(rows.run), list(rows.note)) == (scores, [3, 3, 4], ["x", "y", "z"])
