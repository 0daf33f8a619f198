"""Rewrite a split pattern from tiktoken's dialect, which is Rust's, into Oniguruma's, which a tokenizer.json holds."""

import re

_ESCAPE = r"\\[pPxuU]\{[^}]*\}|\\[pP].|\\x[0-9A-Fa-f]{2}|\\u[0-9A-Fa-f]{4}|\\."
_TOKEN = re.compile(
    rf"(?P<different>\(\?[a-zA-Z-]*[msxUR][a-zA-Z-]*[:)]|\[:\^?[a-z]+:\]|\\[<>])|{_ESCAPE}|\[\^?\]?"
    r"|(?P<count>\{\d+(?:,\d*)?\})[+?]?|.",
    re.DOTALL,
)
_ANCHORS = {"^": r"\A", "$": r"\z"}  # Oniguruma's own also match at each line.


def to_oniguruma(pattern: str) -> str:
    r"""Return the pattern that matches the same text, or raise ValueError.

    >>> print(to_oniguruma(r"\p{N}{1,3}+|\s++$"))
    (?>\p{N}{1,3})|\s++\z
    """
    parts: list[str] = []
    groups: list[int] = []  # Where in `parts` each open group starts.
    atom = class_depth = 0  # Where the item starts that a repeat would apply to.
    for match in _TOKEN.finditer(pattern):
        token, count = match[0], match["count"]
        if match["different"]:
            raise ValueError(f"tokcore cannot give {token!r} the meaning that it has in tiktoken's patterns.")
        if re.fullmatch(r"\\[pP]\w", token):
            token = f"{token[:2]}{{{token[2]}}}"
        if class_depth:
            class_depth += token.startswith("[") - (token == "]")
        elif count and token.endswith("+"):  # Possessive. Oniguruma would repeat the repeat.
            parts.insert(atom, "(?>")
            token = f"{count})"
        elif count and "," not in count:  # Lazy changes nothing here. Oniguruma would make it optional.
            token = count
        elif token == ")" and groups:
            atom = groups.pop()
        else:
            atom, class_depth, token = len(parts), int(token.startswith("[")), _ANCHORS.get(token, token)
            if token == "(":
                groups.append(atom)
        parts.append(token)
    return "".join(parts)
