"""The one encoder: an embedding, a stack of blocks and a pooling."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from gvdnn.core.errors import UserError
from gvdnn.networks.architecture import Architecture
from gvdnn.networks.embeddings import EMBEDDINGS, HIT_FEATURES, Tokens
from gvdnn.networks.ragged import Piece, Ragged, gather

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
        """Update (rows * length, width) tokens.

        The bias is (heads * rows, length, length) with pairs, and (rows, 1, length, length) without.
        """
        if self.pre_norm:
            tokens = tokens + self._attend(self.attention_norm(tokens), bias, pairs)
            result: Tensor = tokens + self.feed_forward(self.feed_forward_norm(tokens))
        else:
            tokens = self.attention_norm(tokens + self._attend(tokens, bias, pairs))
            result = self.feed_forward_norm(tokens + self.feed_forward(tokens))
        return result

    def _attend(self, tokens: Tensor, bias: Tensor, pairs: Tensor | None) -> Tensor:
        n_tokens, length, heads = tokens.shape[0], bias.shape[-1], self.heads
        projected, size = self.project_in(tokens), tokens.shape[1] // heads
        if pairs is None:
            query, key, value = projected.view(-1, length, 3, heads, size).permute(2, 0, 3, 1, 4).unbind()
            attended = scaled_dot_product_attention(query, key, value, attn_mask=bias.to(query.dtype)).transpose(1, 2)
        else:  # each hit also learns where the hits that it attends to lie
            by_head = projected.view(n_tokens, 3 * heads, size).transpose(0, 1).contiguous()
            query, key, value = by_head.view(3, -1, length, size).unbind()
            logits = torch.baddbmm(bias, query, key.mT, alpha=size**-0.5)
            attention = logits.view(heads, n_tokens, length).softmax(-1)
            of_pairs = torch.bmm(attention.transpose(0, 1), pairs)
            of_tokens = torch.bmm(attention.view_as(logits), value).view(heads, n_tokens, size).transpose(0, 1)
            attended = torch.cat([of_tokens, of_pairs], dim=-1)
        mixed: Tensor = self.project_out(attended.reshape(n_tokens, -1))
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
        self.from_hit_logit = None if architecture.doubtful_hits is None else nn.Linear(2, width, bias=False)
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
            if self.from_hit_logit:
                if events.hit_logit is None:
                    raise UserError("this network sees doubtful hits, so its events need the hit column hit_logit")
                logit = events.hit_logit.index_select(0, embedded.hit_index)
                certainty = torch.stack([2 * logit.sigmoid() - 1, (logit / 8).tanh()], dim=1)
                embedded = embedded._replace(values=embedded.values + self.from_hit_logit(certainty))
        attended = embedded.events or events
        if attended.hits.shape[1] != embedded.values.shape[0]:
            raise UserError("an embedding that leaves out hits must give Tokens.events, which Ragged.where returns")
        encode = self._with_class_token if self.pooling == "class_token" else self._encode
        latent, tokens = encode(attended, embedded.values, embedded.weight.log())
        return Encoded(embedded._replace(values=tokens, events=attended), latent)

    def _with_class_token(self, events: Ragged, values: Tensor, log_weights: Tensor) -> tuple[Tensor, Tensor]:
        """Encode the events with one more token at the start of each."""
        offsets = events.offsets + torch.arange(events.offsets.shape[0])
        size = values.shape[0] + offsets.shape[0] - 1
        places = torch.arange(values.shape[0], device=values.device) + events.rows() + 1
        latent, tokens = self._encode(
            Ragged(events.hits.new_zeros(5, size).index_copy(1, places, events.hits), offsets),
            self.probe.expand(size, -1).index_copy(0, places, values),
            log_weights.new_zeros(size).index_copy(0, places, log_weights),
        )
        return latent, tokens.index_select(0, places)

    def _encode(self, events: Ragged, values: Tensor, log_weights: Tensor) -> tuple[Tensor, Tensor]:
        """Return each event's latent vector, and each hit's token."""
        return events.map(partial(self._encode_piece, events.hits, values, log_weights))

    def _encode_piece(self, hits: Tensor, values: Tensor, log_weights: Tensor, piece: Piece) -> tuple[Tensor, Tensor]:
        index, (rows, length) = piece.hit.flatten(), piece.hit.shape
        same_event = piece.event[:, :, None] == piece.event[:, None]  # padding attends to padding
        log_weight = log_weights.index_select(0, index).view(rows, 1, length).where(same_event, -torch.inf)
        related = self.embedding.relate(hits.index_select(1, index).view(5, rows, length))
        pairs, bias = None, log_weight[:, None]
        if related:
            pairs, bias = related.values, (related.bias + log_weight).flatten(0, 1)
        tokens = values.index_select(0, index)
        for block in self.blocks:
            tokens = block(tokens, bias, pairs)
        with torch.autocast(hits.device.type, enabled=False):
            tokens = self.norm(tokens.float())
            return self._pool(tokens, log_weight, piece.first), tokens

    def _pool(self, tokens: Tensor, log_weight: Tensor, first: Tensor) -> Tensor:
        if self.pooling == "class_token":
            return tokens.index_select(0, first.flatten())
        rows, length, _ = log_weight.shape
        logits = gather(log_weight.flatten(0, 1), first)  # (rows, events in a row, length)
        if self.pooling == "attention":
            logits = logits + (tokens @ self.probe).view(rows, 1, length)
        return torch.bmm(logits.softmax(-1), tokens.view(rows, length, -1)).flatten(0, 1)
