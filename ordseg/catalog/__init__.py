"""A data set: its pairs and splits, one scan of its files, and the plan that follows. No torch."""
