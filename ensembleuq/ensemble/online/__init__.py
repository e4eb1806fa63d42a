"""The online update: what a fitted ensemble learns from each new batch of results."""
