"""Arithmetic on a file's columns, as TMVA's variables and the user's names may ask for it. Nothing is `eval`ed."""

import ast
import re
from collections.abc import Callable, Mapping
from typing import Any, Protocol, Self

import numpy as np

Values = Mapping[str, Any]

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
}
FUNCTIONS: dict[tuple[str, int], Callable[..., Any]] = {
    **{
        (name, 1): getattr(np, name) for name in ("log", "log2", "log10", "exp", "sqrt", "abs", "fabs", "floor", "ceil")
    },
    **{(name, 1): getattr(np, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh")},
    ("atan2", 2): np.arctan2,
    ("pi", 0): lambda: np.pi,
    **{(name, 2): np.power for name in ("pow", "power")},
    ("min", 2): np.minimum,
    ("max", 2): np.maximum,
}


class Names(Protocol):
    """The columns that there are, such as a table's."""

    def __contains__(self, name: str, /) -> bool: ...


class Formula:
    """A formula like `log(mu)` or `(a - b) / n[0]`, in ROOT's spelling. Any other text is a column's name."""

    def __init__(self, text: str) -> None:
        self.columns: list[str] = []
        try:
            tree = ast.parse(text.strip().replace("TMath::", "").replace("^", "**"), mode="eval").body
            self._evaluate = self._compile(tree)
        except (SyntaxError, ValueError, RecursionError):
            self.columns = []
        if len(self.columns) == 0 or self.columns == [text]:
            self.columns, self._evaluate = [text], lambda values: values[text]

    @classmethod
    def column(cls, name: str) -> Self:
        """Return the column of this very name, even if it looks like arithmetic."""
        formula = cls("")
        formula.columns, formula._evaluate = [name], lambda values: values[name]
        return formula

    def __call__(self, values: Values) -> Any:
        with np.errstate(all="ignore"):
            return self._evaluate(values)

    def fits(self, names: Names) -> bool:
        return all(column in names for column in self.columns)

    def _compile(self, node: ast.expr) -> Callable[[Values], Any]:
        match node:
            case ast.Constant(int() | float() as number):
                return lambda values: float(number)
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                function, operands = OPERATORS[type(operator)], [left, right]
            case ast.UnaryOp(operator, operand) if type(operator) in OPERATORS:
                function, operands = OPERATORS[type(operator)], [operand]
            case ast.Call(ast.Name(name), operands, []) if (name.lower(), len(operands)) in FUNCTIONS:
                function = FUNCTIONS[name.lower(), len(operands)]
            case _ if re.fullmatch(r"[\w.]+(\[\d+\])*", column := ast.unparse(node)):
                self.columns.append(column)
                return lambda values: values[column]
            case _:
                raise ValueError
        parts = [self._compile(operand) for operand in operands]
        return lambda values: function(*(np.asarray(part(values), np.float64) for part in parts))
