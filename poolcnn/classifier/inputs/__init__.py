"""From a file or an array to what a network takes."""
