"""What each part of the report shows, as values. A new one is a function that gives a `Panel`, listed in `contents`."""
