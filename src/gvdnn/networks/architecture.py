"""The choice of parts that makes one encoder the published one, or ours."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Discriminator, Field, PositiveFloat, PositiveInt, Tag, model_validator

from gvdnn.core.settings import Settings


class LinearInput(Settings):
    """The five features, standardised."""

    kind: Literal["linear"]
    mean: tuple[float, float, float, float, float]  # of q, t, x, y, z
    spread: tuple[PositiveFloat, PositiveFloat, PositiveFloat, PositiveFloat, PositiveFloat]
    max_charge: PositiveFloat | None  # p.e.
    time_order: bool  # add sinusoidal positions


class LightconeInput(Settings):
    """Features of each hit's causal neighbourhood, and of each pair's separation."""

    kind: Literal["lightcone"]
    best_hits: int = Field(ge=1, le=1024)  # attend to at most so many hits, the most coincident
    screen: float | None  # attend to only the hits whose logit, by a small perceptron, is above this
    pair_width: PositiveInt


class UsersInput(Settings):
    """An embedding that a user has registered as `kind`. The other keys are its own options."""

    model_config = ConfigDict(extra="allow")

    kind: str


class GateShape(Settings):
    """The early exit of a network that scores events."""

    width: PositiveInt
    neighbours: PositiveInt  # hits on each side in time of a bright one
    max_charge: PositiveFloat  # p.e.; an event with a brighter hit always goes on


def _input_type(embedding: Any) -> str:
    kind = embedding.get("kind") if isinstance(embedding, dict) else getattr(embedding, "kind", None)
    return kind if kind in ("linear", "lightcone") else "user's"


class Architecture(Settings):
    embedding: Annotated[
        Annotated[LinearInput, Tag("linear")]
        | Annotated[LightconeInput, Tag("lightcone")]
        | Annotated[UsersInput, Tag("user's")],
        Discriminator(_input_type),
    ]
    width: PositiveInt
    layers: PositiveInt
    heads: PositiveInt
    feed_forward: PositiveInt
    pre_norm: bool
    activation: Literal["relu", "gelu"]
    pooling: Literal["class_token", "mean", "attention"]
    head: tuple[PositiveInt, ...]  # hidden widths: of the event classifier, or of the |t_res| regression
    # These are written only where they are used, so that older models keep their identity.
    hit_features: tuple[str, ...] = Field((), exclude_if=lambda names: not names)  # registered, by name
    gate: GateShape | None = Field(None, exclude_if=lambda gate: gate is None)
    # Behind the noise filter, it sees the hits from this hit_logit on, each with that logit.
    doubtful_hits: float | None = Field(None, exclude_if=lambda logit: logit is None)
    veto: bool = Field(False, exclude_if=lambda veto: not veto)

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"the width {self.width} is not a multiple of the {self.heads} heads")
        if self.pooling == "class_token" and self.embedding.kind == "lightcone":
            raise ValueError("a class token has no place in space and time, which the lightcone embedding needs")
        return self
