"""A narrow reading of English that the rules share. Whatever falls outside it reads as None."""


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())
