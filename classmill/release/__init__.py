"""Releases: screen a store's classes, check them, freeze them and hand them on."""
