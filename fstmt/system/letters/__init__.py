"""What only character models need."""
