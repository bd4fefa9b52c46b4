"""From PMT waveforms to features, photoelectrons and energy."""
