"""Running a search: from its options to the workers that train and time."""
