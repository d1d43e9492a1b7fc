"""From anyone's log to the tidy frame: `files` reads a table, and `tidy` makes sense of it."""
