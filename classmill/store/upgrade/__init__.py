"""All that knows an older format of a store or a bundle. No other code asks how old a row is."""
