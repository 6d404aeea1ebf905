"""Measurements. Each prints its figures beside their targets, and exits 1 if one is missed."""
