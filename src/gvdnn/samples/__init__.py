"""The classes of events, and the samples of them that training, evaluation and calibration read."""
