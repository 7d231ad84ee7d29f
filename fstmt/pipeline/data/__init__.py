"""Reading, cleaning and tokenising the data to train, tune and test on."""
