"""The checks that every call meets, whichever experiment makes it."""
