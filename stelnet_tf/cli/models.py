"""List the zoo's models, or show one model's card."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", help="a name, name@version, a folder or hf://owner/repo@tag")


def run(args: argparse.Namespace) -> int:
    from stelnet_tf.zoo import resolve
    from stelnet_tf.zoo.cards import METADATA, render_card
    from stelnet_tf.zoo.listing import list_models

    if args.model is None:
        print(list_models())
    else:
        print(render_card(resolve(args.model).config, args.model).removeprefix(METADATA).strip())
    return 0
