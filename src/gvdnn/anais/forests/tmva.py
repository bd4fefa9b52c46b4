"""TMVA's weights files: binary classifiers boosted by AdaBoost or by gradient."""

import gzip
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring

import numpy as np

from gvdnn.anais.forests.forest import Forest, Split, stack
from gvdnn.core.errors import UserError, naming_file
from gvdnn.events.table import Array


@dataclass(frozen=True)
class TmvaForest:
    """A forest that gives TMVA::Reader's response. Its inputs are the variables' expressions."""

    forest: Forest
    labels: dict[str, str]  # of each expression, as in `ratio := a/b`
    ranges: dict[str, tuple[float, float]]  # of the inputs that are normalised to [-1, 1]

    def score(self, events: Mapping[str, Array]) -> Array:
        inputs = dict(zip(self.forest.inputs, stack(events, self.forest.inputs), strict=True))
        with np.errstate(all="ignore"):
            for name, (low, high) in self.ranges.items():  # in single precision and in TMVA's order
                scale = np.float32(1 / float(np.float32(high) - np.float32(low)))
                inputs[name] = (inputs[name] - np.float32(low)) * scale * 2 - 1
        return self.forest.score(inputs)


def read_weights(path: Path) -> TmvaForest:
    with naming_file(path):
        content = path.read_bytes()
        root = fromstring(gzip.decompress(content) if path.suffix.lower() == ".gz" else content)
        if root.tag != "MethodSetup" or not root.get("Method", "").startswith("BDT::"):
            raise UserError("not the weights file of a TMVA BDT")
        # Converters from other libraries leave out the options that have TMVA's defaults.
        options = {"BoostType": "AdaBoost"} | {one.get("name"): one.text for one in root.iterfind("Options/Option")}
        _refuse_unsupported(root, options)
        variables = sorted(root.iterfind("Variables/Variable"), key=lambda variable: int(variable.attrib["VarIndex"]))
        inputs = [variable.attrib["Expression"] for variable in variables]
        trees = root.findall("Weights/BinaryTree")
        if not trees:
            raise UserError("holds no trees")
        if options["BoostType"] == "Grad":
            forest = Forest.of(inputs, (_tree(tree[0], "res", 1.0) for tree in trees), link="tanh")
        else:
            weights = [_single(tree, "boostWeight") for tree in trees]
            votes = (_tree(tree[0], "nType", weight) for tree, weight in zip(trees, weights, strict=True))
            forest = Forest.of(inputs, votes, norm=sum(weights))
        labels = {name: variable.get("Label", name) for name, variable in zip(inputs, variables, strict=True)}
        return TmvaForest(forest, labels, _ranges(root, inputs))


def _refuse_unsupported(root: Element, options: Mapping[str | None, str | None]) -> None:
    kinds = (info.get("value") for info in root.iter("Info") if info.get("name") == "AnalysisType")
    analysis, boost = next(kinds, "Classification"), options["BoostType"]
    transforms = [transform.get("Name", "") for transform in root.iterfind("Transformations/Transform")]
    unsupported = {
        f"AnalysisType={analysis}": analysis != "Classification",
        f"BoostType={boost}": boost not in ("AdaBoost", "Grad"),
        f"VarTransform={','.join(transforms)}": transforms not in ([], ["Id"], ["Normalize"]),
        "UseFisherCuts": any(node.get("NCoef", "0") != "0" for node in root.iter("Node")),
        "UseYesNoLeaf=False": boost != "Grad" and options.get("UseYesNoLeaf") == "False",
        "DoPreselection": options.get("DoPreselection") == "True",
    }
    if found := [name for name, used in unsupported.items() if used]:
        raise UserError(f"was trained with {' and '.join(found)}, which gvdnn cannot evaluate")


def _ranges(root: Element, inputs: list[str]) -> dict[str, tuple[float, float]]:
    """Return the ranges of the last class, which stands for all classes together."""
    transform = root.find("Transformations/Transform[@Name='Normalize']")
    if transform is None:
        return {}
    chosen = [variable.attrib["Expression"] for variable in transform.iterfind("Selection/Input/Input")] or inputs
    ranges = {
        chosen[int(one.attrib["Index"])]: (_single(one, "Min"), _single(one, "Max"))
        for one in transform.findall("Class")[-1].iter("Range")
    }
    return {name: ranges[name] for name in inputs if name in ranges}


def _tree(node: Element, vote: str, weight: float) -> Split | float:
    children = {child.get("pos"): _tree(child, vote, weight) for child in node.iterfind("Node")}
    if not children:
        return weight * _single(node, vote)
    below, above = "lr" if node.attrib["cType"] == "1" else "rl"
    return Split(int(node.attrib["IVar"]), _single(node, "Cut"), children[below], children[above])


def _single(element: Element, name: str) -> float:
    """Return a number as TMVA reads it, in single precision."""
    return float(np.float32(element.attrib[name]))
