"""A reader for each way to store labelled images. Each gives a `Listing`, and `formats` chooses among them."""
