"""From a task and its arms to logged calls and a tidy frame."""
