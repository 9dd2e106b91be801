"""The code that each kind of network needs, chosen by `config.network.kind`."""

from functools import partial
from typing import TYPE_CHECKING

from stelnet_tf.errors import StelnetError
from stelnet_tf.stars.format_1 import program as format_1
from stelnet_tf.stars.mixture import program as mixture
from stelnet_tf.stars.paper import program as paper
from stelnet_tf.stars.posterior.inference import Inference
from stelnet_tf.zoo.format.folder import SavedModel

if TYPE_CHECKING:
    import keras


def build_inference(saved: SavedModel) -> Inference:
    """All the members at once, for speed."""
    kinds = {"mixture": format_1, "likelihood": mixture, "paper": paper}
    program = kinds[saved.config.network.kind].build_program(saved)
    return Inference(program, saved, program.layout, partial(build_inference, saved))


def build_keras_model(saved: SavedModel, phase: str, member: int) -> "keras.Model":
    """One phase of one member, for users."""
    spec = saved.config.network
    if phase not in ("pre", "post"):
        raise StelnetError(f"The phase is {phase!r}. Give 'pre' or 'post'.")
    if member not in range(spec.members):
        raise StelnetError(f"The member is {member!r}. Give a whole number from 0 to {spec.members - 1}.")
    from stelnet_tf.learning.layers import in_float32
    from stelnet_tf.stars.format_1 import member as format_1
    from stelnet_tf.stars.mixture import member as mixture
    from stelnet_tf.stars.paper import member as paper

    kinds = {"mixture": format_1, "likelihood": mixture, "paper": paper}
    with in_float32():
        return kinds[spec.kind].build_member(saved, phase, int(member))
