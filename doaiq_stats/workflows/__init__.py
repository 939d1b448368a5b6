"""Whole analyses that join a study to a model."""
