"""The report as a page: one template, and what each of its sections is filled with."""
