"""From a tidy frame to estimates. Nothing here knows how replies were collected."""
