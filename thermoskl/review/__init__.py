"""The page on which a user corrects a result. Each of its actions is one call of the library."""
