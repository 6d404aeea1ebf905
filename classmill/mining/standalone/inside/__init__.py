"""Mining's part in a sandbox. `sandbox.inside` has the rules for these files."""
