"""Recognises the lines with which native code or a runtime ends a process, with no exception."""

import re

_FATAL = re.compile(
    "|".join(
        [
            r"Assertion [`'].{1,600}' failed",  # C's assert
            r"^Assertion failed: \S",
            r"^Fatal Python error: \S",
            r"^what\(\):\s+\S",  # an uncaught C++ exception
            r"^libc\+\+abi(?:\.dylib)?: terminating \S",
            r"^terminate called (?:without an active exception|recursively)",
            r"\bCheck failed: \S",  # glog and Ray
            r"^LLVM ERROR: \S",
            r"^OMP: Error #\d",
            r"^(?:Intel )?(?:one)?MKL FATAL ERROR: ",
            r"^thread '.{1,80}' (?:\(\d+\) )?panicked at ",  # Rust
            r"^MPI_ABORT was invoked on rank",
            r"^\*\*\* (?:An error occurred in MPI_|stack smashing detected)",
            r"^(?:Failed: )?(?:Cuda|CUDA|NCCL) (?:error|failure) \S{1,300}:\d+",
            r"^GPUassert: \S",
            r"^\S{1,300}: (?:symbol lookup error|error while loading shared libraries): ",
        ]
    )
)
# One of these is in every such line, and looking for them is much quicker.
_SIGNS = ("ail", "rror", "ERROR", "what()", "terminat", "panicked", "ABORT", "smash", "GPUassert")


def fatal_column(text: str) -> int | None:
    """Returns where a fatal message starts in the line, or None if it has none."""
    found = any(sign in text for sign in _SIGNS) and _FATAL.search(text.strip())
    return found.start() if found else None
