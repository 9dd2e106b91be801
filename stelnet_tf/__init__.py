"""Stellar masses and ages with full Bayesian posteriors, in microseconds."""

import os

# TensorFlow reads these once, on import; without them it fills stderr with start-up notes.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
