"""Search GitHub for engineered Python projects."""
