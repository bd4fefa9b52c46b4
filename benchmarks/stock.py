"""The baseline: the published networks on torch's stock layers. Eager, float32 and padded, with the hits in memory.

Their weights are random, which takes the same time.
"""

import timeit

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence

from gvdnn.events.table import FEATURES

SIZES = {
    "eas_suppression": (4, 4, 128),
    "noise_filter": (5, 1, 512),
    "nu_selection": (4, 4, 128),
}  # layers, heads, width
BATCH_SIZES = {"cpu": (8, 32, 128), "cuda": (128, 512, 2048, 8192)}


class Stock(nn.Module):
    def __init__(self, stage):
        super().__init__()
        layers, heads, feed_forward = SIZES[stage]
        layer = nn.TransformerEncoderLayer(128, heads, feed_forward, dropout=0, batch_first=True)
        self.embed, self.encoder = nn.Linear(5, 128), nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)
        self.head, self.domain, self.of_hits = nn.Linear(128, 1), nn.Linear(128, 1), stage == "noise_filter"

    def forward(self, hits, padding):
        tokens = self.encoder(self.embed(hits), src_key_padding_mask=padding)
        return self.head(tokens if self.of_hits else tokens[:, 0]), self.domain(tokens[:, 0])


def rate(stage, events, device, training):
    """Events a second, at the best batch size. In training, domain events count like labelled ones."""
    network = Stock(stage).to(device).train(training)
    optimizer = torch.optim.AdamW(network.parameters())
    hits = torch.from_numpy(np.stack([events.hits[name] for name in FEATURES], axis=1) / 100).split(list(events.n_hits))

    def run(batches):
        with torch.inference_mode(not training):
            for batch in batches:
                outputs = network(*batch)
                if training:
                    optimizer.zero_grad()
                    sum(
                        binary_cross_entropy_with_logits(logits, torch.ones_like(logits)) for logits in outputs
                    ).backward()
                    optimizer.step()
        outputs[0].cpu()  # a GPU has then finished

    def seconds(size):
        batches = []
        for start in range(0, len(hits), size):
            padded = pad_sequence(hits[start : start + size], batch_first=True, padding_value=torch.nan).to(device)
            batches.append((padded.nan_to_num(), padded[..., 0].isnan()))
        return min(timeit.repeat(lambda: run(batches), number=1, repeat=2))

    return len(events) / min(map(seconds, BATCH_SIZES[device]))
