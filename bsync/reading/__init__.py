"""Other people's bytes: text files, task and question files, replies and imported logs."""
