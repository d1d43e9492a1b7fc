"""`measure` and `analyse`, their result and report, and the command line."""
