"""How alike two texts of code are. None of these measures says whether the code is right."""
