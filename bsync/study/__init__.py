"""A study's folder: its root, its parameters, and the build."""
