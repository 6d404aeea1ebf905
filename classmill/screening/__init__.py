"""What may be shared: licences, secrets, copies, opt-outs, and the running of quality gates."""
