"""Messages in, replies out: the queue, the budget and the backends."""
