"""The child process that reads one PDF from its input, and prints its pages or its fault."""

import io
import json
import resource
import sys

CPU_SECONDS = 20
MEMORY_BYTES = 512 << 20
MAX_PAGES = 2000
MAX_CHARACTERS = 10_000_000


def _read(data: bytes) -> list[str] | str:
    from pypdf import PdfReader, errors

    try:
        # An encrypted file that opens with no password is read, as any viewer would.
        reader = PdfReader(io.BytesIO(data))
        if len(reader.pages) > MAX_PAGES:
            return "pdf_too_long"
        pages, size = [], 0
        for page in reader.pages:
            pages.append(page.extract_text())
            if (size := size + len(pages[-1])) > MAX_CHARACTERS:
                return "pdf_too_long"
    except (errors.FileNotDecryptedError, errors.DependencyError):
        return "pdf_encrypted"
    except (MemoryError, RecursionError, errors.LimitReachedError):
        return "pdf_too_complex"
    except Exception:
        return "pdf_unreadable"
    return pages


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    if sys.platform == "linux":
        inherited, _ = resource.getrlimit(resource.RLIMIT_AS)
        if inherited == resource.RLIM_INFINITY or inherited > MEMORY_BYTES:
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    sys.stdout.write(json.dumps(_read(sys.stdin.buffer.read())))


if __name__ == "__main__":
    main()
