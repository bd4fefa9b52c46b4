"""The one encoder: an embedding, a stack of blocks and a pooling."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention

from gvdnn.networks.architecture import Architecture
from gvdnn.networks.embeddings import LightconeEmbedding, LinearEmbedding, Tokens
from gvdnn.networks.ragged import Ragged

ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU}


class Block(nn.Module):
    """A transformer layer. With post-norm and ReLU it is torch's stock one, which the paper uses."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width, hidden = architecture.width, architecture.feed_forward
        self.heads, self.pre_norm = architecture.heads, architecture.pre_norm
        self.project_in, self.project_out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        activation = ACTIVATIONS[architecture.activation]()
        self.feed_forward = nn.Sequential(nn.Linear(width, hidden), activation, nn.Linear(hidden, width))
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        nn.init.xavier_uniform_(self.project_in.weight)
        nn.init.zeros_(self.project_in.bias)
        nn.init.zeros_(self.project_out.bias)

    def forward(self, tokens: Tensor, bias: Tensor) -> Tensor:
        if self.pre_norm:
            tokens = tokens + self._attend(self.attention_norm(tokens), bias)
            result: Tensor = tokens + self.feed_forward(self.feed_forward_norm(tokens))
        else:
            tokens = self.attention_norm(tokens + self._attend(tokens, bias))
            result = self.feed_forward_norm(tokens + self.feed_forward(tokens))
        return result

    def _attend(self, tokens: Tensor, bias: Tensor) -> Tensor:
        query, key, value = self.project_in(tokens).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = scaled_dot_product_attention(query, key, value, attn_mask=bias.to(query.dtype))
        mixed: Tensor = self.project_out(attended.transpose(1, 2).flatten(2))
        return mixed


class Encoded(NamedTuple):
    tokens: Tokens
    latent: Tensor  # (events, width)


class Encoder(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width, embedding = architecture.width, architecture.embedding
        self.embedding = (
            LinearEmbedding(embedding, width)
            if embedding.kind == "linear"
            else LightconeEmbedding(embedding, width, architecture.heads)
        )
        self.blocks = nn.ModuleList(Block(architecture) for _ in range(architecture.layers))
        self.norm = nn.LayerNorm(width) if architecture.pre_norm else nn.Identity()
        self.pooling = architecture.pooling
        if self.pooling != "mean":
            self.probe = nn.Parameter(0.02 * torch.randn(width))  # the class token, or what attention pooling asks

    def forward(self, events: Ragged) -> Encoded:
        with torch.autocast(events.values.device.type, enabled=False):  # bfloat16 would step by 16 ns
            embedded = self.embedding(events)
        offsets = torch.searchsorted(embedded.hit_index, events.offsets)
        log_weight = embedded.weight.log()[:, None]
        columns = torch.cat([events.values[embedded.hit_index], log_weight, embedded.values], dim=1)
        encoded = Ragged(columns, offsets).map(self._encode, all_pairs=True)
        tokens, latent = encoded.chunk(2, dim=1)
        return Encoded(embedded._replace(values=tokens), latent[offsets[:-1]])

    def _encode(self, columns: Tensor, mask: Tensor) -> Tensor:
        """For one padded piece: each hit's token, and beside it its event's latent vector."""
        hits, log_weight, tokens = columns[..., :5].detach(), columns[..., 5].detach(), columns[..., 6:]
        log_weight = log_weight.masked_fill(~mask, -torch.inf)
        with torch.autocast(hits.device.type, enabled=False):
            tokens, pair_bias = self.embedding.relate(hits, tokens, log_weight)
        if self.pooling == "class_token":
            tokens = torch.cat([self.probe.expand(len(tokens), 1, -1), tokens], dim=1)
            log_weight = pad(log_weight, (1, 0))
            pair_bias = None if pair_bias is None else pad(pair_bias, (1, 0, 1, 0))
        bias = log_weight[:, None, None, :]
        if pair_bias is not None:
            bias = (bias + pair_bias).contiguous()
        for block in self.blocks:
            tokens = block(tokens, bias)
        tokens = self.norm(tokens).float()

        if self.pooling == "class_token":
            latent, tokens = tokens[:, :1], tokens[:, 1:]
        else:
            if self.pooling == "attention":
                log_weight = log_weight + (tokens * self.probe).sum(-1)
            latent = (log_weight.softmax(1)[..., None] * tokens).sum(1, keepdim=True)
        return torch.cat([tokens, latent.expand_as(tokens)], dim=-1)
