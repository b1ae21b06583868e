"""Run the training job you already have, as a gang: all replicas or none."""

__version__ = "0.1.0"
