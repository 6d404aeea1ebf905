"""The Pythons and packages on which problems run."""
