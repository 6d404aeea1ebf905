"""Put a class where a problem wants it, run tests, and give each test's outcome."""
