"""Figures shared by the chapters and the report. Each function takes `ax` and returns it."""
