"""What each part of the report shows, as values. `contents` gathers them, and `assets/page.html` lays them out."""
