"""TMVA's weights files: binary classifiers boosted by AdaBoost or by gradient."""

from pathlib import Path
from xml.etree.ElementTree import Element, parse

import numpy as np

from gvdnn.anais.forests.forest import Forest, Split
from gvdnn.core.errors import UserError, naming_file


def read_weights(path: Path) -> Forest:
    """A forest that gives TMVA::Reader's response. Its inputs are the variables' expressions."""
    with naming_file(path):
        root = parse(path).getroot()
        if root.tag != "MethodSetup" or not root.get("Method", "").startswith("BDT::"):
            raise UserError("not the weights file of a TMVA BDT")
        options = {option.attrib["name"]: option.text for option in root.iterfind("Options/Option")}
        _refuse_unsupported(root, options)
        variables = sorted(root.iterfind("Variables/Variable"), key=lambda variable: int(variable.attrib["VarIndex"]))
        inputs = [variable.attrib["Expression"] for variable in variables]
        trees = root.findall("Weights/BinaryTree")
        if not trees:
            raise UserError("holds no trees")
        if options["BoostType"] == "Grad":
            return Forest.of(inputs, (_tree(tree[0], "res", 1.0) for tree in trees), link="tanh")
        weights = [_single(tree, "boostWeight") for tree in trees]
        votes = (_tree(tree[0], "nType", weight) for tree, weight in zip(trees, weights, strict=True))
        return Forest.of(inputs, votes, norm=sum(weights))


def _refuse_unsupported(root: Element, options: dict[str, str | None]) -> None:
    analysis = next(info.attrib["value"] for info in root.iter("Info") if info.get("name") == "AnalysisType")
    boost = options["BoostType"]
    unsupported = {
        f"AnalysisType={analysis}": analysis != "Classification",
        f"BoostType={boost}": boost not in ("AdaBoost", "Grad"),
        "VarTransform": root.find("Transformations/Transform") is not None,
        "UseFisherCuts": any(node.get("NCoef", "0") != "0" for node in root.iter("Node")),
        "UseYesNoLeaf=False": boost != "Grad" and options.get("UseYesNoLeaf") == "False",
        "DoPreselection": options.get("DoPreselection") == "True",
    }
    if found := [name for name, used in unsupported.items() if used]:
        raise UserError(f"was trained with {' and '.join(found)}, which gvdnn cannot evaluate")


def _tree(node: Element, vote: str, weight: float) -> Split | float:
    children = {child.get("pos"): _tree(child, vote, weight) for child in node.iterfind("Node")}
    if not children:
        return weight * _single(node, vote)
    below, above = "lr" if node.attrib["cType"] == "1" else "rl"
    return Split(int(node.attrib["IVar"]), _single(node, "Cut"), children[below], children[above])


def _single(element: Element, name: str) -> float:
    """TMVA reads its numbers in single precision."""
    return float(np.float32(element.attrib[name]))
