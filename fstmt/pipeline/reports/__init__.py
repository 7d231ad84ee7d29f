"""What is said about a run once it ends."""
