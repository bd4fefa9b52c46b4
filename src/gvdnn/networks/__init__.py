"""Plain torch: the encoder, heads, losses and gradient reversal."""
