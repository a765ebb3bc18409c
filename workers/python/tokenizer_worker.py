"""Encodes and decodes text with Hugging Face's `tokenizers`: tokenizer_worker.py TOKENIZER FILE.

FILE holds the request as JSON, and gets the reply in its place.
"""

import json
import sys
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer


def main() -> None:
    # Unlike the library, `json` reads a file that an editor gave a byte order mark.
    description = json.loads(Path(sys.argv[1]).read_bytes())
    # A prompt must arrive whole, and with nothing after it.
    tokenizer: Any = Tokenizer.from_str(json.dumps({**description, "truncation": None, "padding": None}))
    # From release 1.0, only a compiled tokenizer encodes.
    if hasattr(tokenizer, "compile"):
        tokenizer = tokenizer.compile()
    file = Path(sys.argv[2])
    request = json.loads(file.read_bytes())
    reply: list[int] | list[str]
    if isinstance(request, str):
        reply = list(tokenizer.encode(request).ids)
    else:
        reply = [tokenizer.decode(ids, skip_special_tokens=False) for ids in request]
    file.write_bytes(json.dumps(reply).encode())


if __name__ == "__main__":
    main()
