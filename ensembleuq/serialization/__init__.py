"""Saved models: the `archive` holds a tree of `records`, which `migrations` bring up to date."""
