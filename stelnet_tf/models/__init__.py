"""Loaded models: predict, save and load."""
