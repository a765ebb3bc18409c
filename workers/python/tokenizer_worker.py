"""Encodes and decodes text with Hugging Face's `tokenizers`: tokenizer_worker.py TOKENIZER FILE.

FILE holds the request as JSON, and gets the reply in its place.
"""

import json
import sys
from pathlib import Path

from tokenizers import Tokenizer


def main() -> None:
    # Unlike the library, `json` reads a file that an editor gave a byte order mark.
    tokenizer = Tokenizer.from_str(json.dumps(json.loads(Path(sys.argv[1]).read_bytes())))
    # A prompt must arrive whole, and with nothing after it.
    tokenizer.no_truncation()
    tokenizer.no_padding()
    file = Path(sys.argv[2])
    request = json.loads(file.read_bytes())
    reply: list[int] | list[str]
    if isinstance(request, str):
        reply = tokenizer.encode(request).ids
    else:
        reply = tokenizer.decode_batch(request, skip_special_tokens=False)
    file.write_bytes(json.dumps(reply).encode())


if __name__ == "__main__":
    main()
