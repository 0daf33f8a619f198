"""Work that runs none of tokcore. When its time moves, the machine has changed and not the code."""

import re
from collections import Counter

from .case import Library, Work, case
from .workloads import MB, PROSE, documents_of, lines_of, size_of


@case(cache="none", reads=[PROSE])
def time_python(library: Library) -> Work:
    """Counting words with `re` and `Counter`: lets `tokwatch steps` tell the machine from the code."""
    documents, words = documents_of(lines_of("prose", MB)), re.compile(r"\w+")
    return Work(lambda: (Counter(words.findall(document)) for document in documents), size_of(documents), observe=dict)


vars(time_python).update(control=True)
