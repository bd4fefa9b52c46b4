"""The three stages as LightningModules, with their data and domain adaptation."""
