"""A model as plain OpenFst machines, and as files that other toolkits read."""
