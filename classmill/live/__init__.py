"""A live benchmark: add an edition of what is new, retire what fails, and score models on it."""
