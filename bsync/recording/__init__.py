"""The call logs, and the source's protocol on top of `calls`."""
