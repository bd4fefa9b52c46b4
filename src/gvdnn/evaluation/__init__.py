"""In an evaluation a model judges samples, each topic measures its results on them, and those become the page."""
