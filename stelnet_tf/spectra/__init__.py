"""Spectra: readers, preparation and synthetic grids. No TensorFlow."""
