"""The parts of a file of questions, which `questionfiles` puts together."""
