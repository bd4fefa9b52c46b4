"""ANAIS-112: from PMT waveforms to a cleaned spectrum. Nothing here imports torch.

Events travel as `Columns`. A record has `pmt0` and `pmt1`, each (events, samples); measuring it puts `status` and the
features in their place.
"""
