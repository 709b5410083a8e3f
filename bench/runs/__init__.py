"""One module for each `./run bench NAME`."""
