"""Finding the images that come from one source: frames of a clip, slices of a scan, a burst, augmented copies."""
