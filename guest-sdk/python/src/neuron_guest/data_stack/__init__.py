"""The part of the runtime that only the data stack's interpreter loads."""
