"""The one judge: it runs a function on seeded cases, compares, and explains the result."""
