def run(text: str) -> dict[str, int]:
    """Counts the words in a text.

    Args:
        text: The text, in any language that puts spaces between words.
    """
    return {"words": len(text.split())}
