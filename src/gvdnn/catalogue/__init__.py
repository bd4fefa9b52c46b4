"""From folders of predictions to a catalogue of candidates on the sky, and to alerts."""
