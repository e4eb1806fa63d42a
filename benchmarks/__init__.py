"""Comparisons with peers. The tests never run these."""
