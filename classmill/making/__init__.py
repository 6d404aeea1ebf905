"""What mining and composing share: a decision on each candidate, and the job that stores them."""
