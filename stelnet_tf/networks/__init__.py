"""Keras networks, written in `keras.ops` so that they run on any backend."""
