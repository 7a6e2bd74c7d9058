"""The traces and layouts that panels share. Whatever depends on a plot's size is left to `assets/fitting.js`."""
