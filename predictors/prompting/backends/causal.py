"""The former place of names that are now in `local`."""

from .local import comes_in_four_bits, compute_type, load_causal

__all__ = ["comes_in_four_bits", "compute_type", "load_causal"]
