"""The one encoder: an embedding, a stack of blocks and a pooling."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention

from gvdnn.networks.architecture import Architecture
from gvdnn.networks.embeddings import EMBEDDINGS, HIT_FEATURES, Tokens
from gvdnn.networks.ragged import Ragged, gather

ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU}


class Block(nn.Module):
    """A transformer layer. With post-norm, ReLU and no pairs it is torch's stock one, which the paper uses."""

    def __init__(self, architecture: Architecture, pair_width: int = 0) -> None:
        super().__init__()
        width, hidden = architecture.width, architecture.feed_forward
        self.heads, self.pre_norm = architecture.heads, architecture.pre_norm
        from_pairs = self.heads * pair_width
        self.project_in, self.project_out = nn.Linear(width, 3 * width), nn.Linear(width + from_pairs, width)
        activation = ACTIVATIONS[architecture.activation]()
        self.feed_forward = nn.Sequential(nn.Linear(width, hidden), activation, nn.Linear(hidden, width))
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        nn.init.xavier_uniform_(self.project_in.weight)
        nn.init.zeros_(self.project_in.bias)
        nn.init.zeros_(self.project_out.bias)

    def forward(self, tokens: Tensor, bias: Tensor, pairs: Tensor | None) -> Tensor:
        if self.pre_norm:
            tokens = tokens + self._attend(self.attention_norm(tokens), bias, pairs)
            result: Tensor = tokens + self.feed_forward(self.feed_forward_norm(tokens))
        else:
            tokens = self.attention_norm(tokens + self._attend(tokens, bias, pairs))
            result = self.feed_forward_norm(tokens + self.feed_forward(tokens))
        return result

    def _attend(self, tokens: Tensor, bias: Tensor, pairs: Tensor | None) -> Tensor:
        query, key, value = self.project_in(tokens).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        if pairs is None:
            attended = scaled_dot_product_attention(query, key, value, attn_mask=bias.to(query.dtype)).transpose(1, 2)
        else:  # each hit also learns where the hits that it attends to lie
            attention = bias.add(query @ key.mT, alpha=query.shape[-1] ** -0.5).softmax(-1)
            attended = torch.cat([(attention @ value).transpose(1, 2), attention.transpose(1, 2) @ pairs], dim=-1)
        mixed: Tensor = self.project_out(attended.flatten(2))
        return mixed


class Encoded(NamedTuple):
    tokens: Tokens
    latent: Tensor  # (events, width)


class Encoder(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width = architecture.width
        self.embedding = EMBEDDINGS[architecture.embedding.kind](architecture)
        self.hit_features = [HIT_FEATURES[name] for name in architecture.hit_features]
        if self.hit_features:
            self.from_hit_features = nn.Linear(len(self.hit_features), width, bias=False)
        self.blocks = nn.ModuleList(Block(architecture, self.embedding.pair_width) for _ in range(architecture.layers))
        self.norm = nn.LayerNorm(width) if architecture.pre_norm else nn.Identity()
        self.pooling = architecture.pooling
        if self.pooling != "mean":
            self.probe = nn.Parameter(0.02 * torch.randn(width))  # the class token, or what attention pooling asks

    def forward(self, events: Ragged) -> Encoded:
        with torch.autocast(events.hits.device.type, enabled=False):  # bfloat16 would step by 16 ns
            embedded = self.embedding(events)
            if self.hit_features:
                features = torch.stack([feature(events) for feature in self.hit_features], dim=1)[embedded.hit_index]
                embedded = embedded._replace(values=embedded.values + self.from_hit_features(features))
        attended = events.only(embedded.hit_index)
        latent, tokens = attended.map(partial(self._encode, attended.hits, embedded.values, embedded.weight.log()))
        return Encoded(embedded._replace(values=tokens), latent)

    def _encode(
        self, hits: Tensor, values: Tensor, log_weights: Tensor, index: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        """For one padded piece: each event's latent vector, and each hit's token."""
        tokens, log_weight = gather(values, index), log_weights.take(index).where(mask, -torch.inf)
        pairs, bias = self.embedding.relate(hits[:, index]) or (None, None)
        if self.pooling == "class_token":
            tokens = torch.cat([self.probe.expand(len(tokens), 1, -1), tokens], dim=1)
            log_weight = pad(log_weight, (1, 0))
        bias = log_weight[:, None, None] if bias is None else (log_weight[:, None, None] + bias).contiguous()
        for block in self.blocks:
            tokens = block(tokens, bias, pairs)
        tokens = self.norm(tokens).float()

        if self.pooling == "class_token":
            return tokens[:, 0], tokens[:, 1:]
        if self.pooling == "attention":
            log_weight = log_weight + (tokens * self.probe).sum(-1)
        return (log_weight.softmax(1)[..., None] * tokens).sum(1), tokens
