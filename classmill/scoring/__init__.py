"""Judge answers to a benchmark, and turn the verdicts into scores."""
