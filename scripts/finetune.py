#!/usr/bin/env python3
"""The same as `stelnet finetune`."""

import sys

from stelnet_tf.cli import main

if __name__ == "__main__":
    sys.exit(main(["finetune", *sys.argv[1:]]))
