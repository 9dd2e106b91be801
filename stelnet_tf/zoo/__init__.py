"""Finding, describing and sharing saved models. No TensorFlow."""

from stelnet_tf.zoo.references import DEFAULT_MODEL, resolve

__all__ = ["DEFAULT_MODEL", "resolve"]
