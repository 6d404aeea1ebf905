"""Mine classes that stand alone, and find or write their tests."""
