"""From labelled images to a model: candidates, their validation, and their weights."""
